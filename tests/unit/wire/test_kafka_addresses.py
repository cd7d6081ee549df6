"""No reply, of any version, tells a Kafka client the way around the proxy."""

import pytest

from rig.faults.wire.dialects._kafka_messages import REPLIES, REQUESTS
from tests.unit.wire.kafka_messages import encoded, versions
from tests.unit.wire.test_framing import Talk


@pytest.mark.parametrize(
    ("api", "version"),
    versions("Metadata") + versions("FindCoordinator") + versions("DescribeCluster"),
)
def test_addresses_are_rerouted(api, version):
    talk = Talk("kafka", route=lambda host, port: {("broker.example", 9092): 5000}[host, port])
    talk.ask(encoded(REQUESTS[api], version))
    reply = encoded(REPLIES[api], version, host="broker.example", port=9092)
    assert talk.tell(reply) == encoded(REPLIES[api], version, host="127.0.0.1", port=5000)


@pytest.mark.parametrize(("api", "version"), versions("Produce", 10) + versions("Fetch", 16))
def test_hints_of_a_new_leaders_address_are_removed(api, version):
    talk = Talk("kafka")
    talk.ask(encoded(REQUESTS[api], version))
    hinted = encoded(REPLIES[api], version, host="broker.example")
    assert b"broker.example" in hinted
    assert talk.tell(hinted) == encoded(REPLIES[api], version, node_endpoints=None)
