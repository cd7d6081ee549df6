"""The layouts in the Kafka dialect agree with Kafka's own schemas, which kafka-python carries."""

import uuid
import warnings

import pytest

from tests.unit.wire.dialogues import kafka_request
from tests.unit.wire.test_framing import Talk

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    from kafka.protocol.admin import DescribeClusterResponse
    from kafka.protocol.consumer import FetchResponse
    from kafka.protocol.metadata import FindCoordinatorResponse, MetadataResponse
    from kafka.protocol.producer import ProduceResponse

SAMPLES = {"string": "text", "bool": False, "uuid": uuid.UUID(int=1), "records": b"records" * 40}


def filled(schema, known):
    """Put something in each field, and two items in each array."""

    def sample(field):
        if field.is_struct_array():
            return [filled(field.data_class, known)] * 2
        if field.is_struct():
            return filled(field.data_class, known)
        if "authorized_operations" in field.name:
            return {1}
        return [1, 2] if field.is_array() else SAMPLES.get(field.type_str, 1)

    fields = {name: known.get(name, sample(field)) for name, field in schema.fields.items()}
    return schema(**{name: value for name, value in fields.items() if value is not None})


def encoded(schema, version, **known):
    message = filled(schema, known)
    message.API_VERSION = version
    message.with_header()
    return bytes(message.encode(header=True, framed=True))


def versions(schema, first=0):
    return [(schema, version) for version in range(first, schema.max_version + 1)]


@pytest.mark.parametrize(
    ("schema", "version"),
    versions(MetadataResponse)
    + versions(FindCoordinatorResponse)
    + versions(DescribeClusterResponse),
)
def test_addresses_are_rerouted(schema, version):
    talk = Talk("kafka", route=lambda host, port: {("broker.example", 9092): 5000}[host, port])
    talk.ask(kafka_request(schema.API_KEY, version))
    reply = encoded(schema, version, host="broker.example", port=9092)
    assert talk.tell(reply) == encoded(schema, version, host="127.0.0.1", port=5000)


@pytest.mark.parametrize(
    ("schema", "version"), versions(ProduceResponse, 10) + versions(FetchResponse, 16)
)
def test_hints_of_a_new_leaders_address_are_removed(schema, version):
    talk = Talk("kafka")
    talk.ask(kafka_request(schema.API_KEY, version, b"\0\0\0\1"))
    hinted = encoded(schema, version, host="broker.example")
    assert b"broker.example" in hinted
    assert talk.tell(hinted) == encoded(schema, version, node_endpoints=None)
