"""Kafka's messages as objects, by the schemas that kafka-python carries."""

import struct
from typing import Any

from rig.faults.wire.dialects._kafka_fields import Fields, Topic
from rig.faults.wire.dialects._kafka_shares import NEWEST_SHARE_VERSION, SHARE_APIS
from rig.servers.recipes._kafka_python import admin, consumer, metadata, producer

type Message = Any
"""kafka-python makes its classes at run time."""

_READ_FROM = {
    admin: "CreatePartitions CreateTopics DeleteRecords DeleteTopics DescribeCluster",
    consumer: "Fetch Heartbeat JoinGroup OffsetCommit OffsetDelete OffsetFetch SyncGroup",
    metadata: "ApiVersions FindCoordinator Metadata",
    producer: "AddOffsetsToTxn AddPartitionsToTxn EndTxn InitProducerId Produce TxnOffsetCommit",
}
_MODULES = {api: module for module, apis in _READ_FROM.items() for api in apis.split()}
REQUESTS = {api: getattr(module, f"{api}Request") for api, module in _MODULES.items()}
REPLIES = {api: getattr(module, f"{api}Response") for api, module in _MODULES.items()}
NEWEST = {
    **{schema.API_KEY: schema.max_version for schema in REQUESTS.values()},
    **dict.fromkeys(SHARE_APIS.values(), NEWEST_SHARE_VERSION),
}
"""By API key, the newest version that can be read."""

_CLIENT_ID_AT = 8


def framed(message: bytes) -> bytes:
    return struct.pack("!i", len(message)) + message


def _is_flexible(api: str, version: int) -> bool:
    return api in SHARE_APIS or REQUESTS[api].flexible_version_q(version)


def request_body(api: str, version: int, request: bytes) -> Fields:
    return _after_header(request, _is_flexible(api, version))


def group_and_member(request: bytes) -> tuple[str, str]:
    """The first two fields of a heartbeat in the newer group protocols, which have no schema."""
    body = _after_header(request, flexible=True)
    return body.text(), body.text()


def _after_header(request: bytes, flexible: bool) -> Fields:
    client_id_size = max(struct.unpack_from("!h", request, _CLIENT_ID_AT)[0], 0)
    fields = Fields(request, _CLIENT_ID_AT + 2 + client_id_size, flexible)
    fields.tags()
    return fields


def reply_body(api: str, version: int, reply: bytes) -> Fields:
    fields = Fields(reply, 4, _is_flexible(api, version))
    if api != "ApiVersions":  # Its header has no tags, so that any client can read it.
        fields.tags()
    return fields


def decode(schema: Message, version: int, body: Fields) -> Message:
    return schema.decode(memoryview(body.data)[body.at :], version=version)


def encode(message: Message) -> bytes:
    """Return the body alone."""
    return bytes(message.encode())


def topic_of(entry: Message) -> Topic:
    """Return the id or the name in an entry of a message's list of topics."""
    spellings = (getattr(entry, field, None) for field in ("name", "topic", "topic_id"))
    return next(filter(None, spellings), "")


def topics_of(api: str, request: Message) -> list[Topic]:
    if api == "OffsetFetch" and request.groups:
        entries = [entry for group in request.groups for entry in group.topics or ()]
    elif api == "AddPartitionsToTxn":  # Only brokers send the later versions.
        entries = request.v3_and_below_topics
    elif api == "DeleteTopics" and request.topic_names:
        return list(request.topic_names)
    else:
        entries = getattr(request, "topics", None) or []
    return [topic_of(entry) for entry in entries]
