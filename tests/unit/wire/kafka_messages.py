"""Kafka messages of any version, with something in every field."""

import uuid

from rig.faults.wire.dialects._kafka_messages import REQUESTS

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
        if field.type_str == "[]string":
            return [SAMPLES["string"]]
        return [1, 2] if field.is_array() else SAMPLES.get(field.type_str, 1)

    fields = {name: known.get(name, sample(field)) for name, field in schema.fields.items()}
    return schema(**{name: value for name, value in fields.items() if value is not None})


def encoded(schema, version, **known):
    message = filled(schema, known)
    message.API_VERSION = version
    message.with_header(correlation_id=7)
    return bytes(message.encode(header=True, framed=True))


def versions(api, first=0):
    return [(api, version) for version in range(first, REQUESTS[api].max_version + 1)]
