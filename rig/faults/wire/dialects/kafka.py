"""Kafka. Requests have the names of its APIs, and brokers' addresses become the proxy's."""

import struct
from collections import deque

from rig.faults.wire.conversation import Call, Conversation
from rig.faults.wire.dialects._kafka_fields import ADDRESS, TEXT, Fields, Layout, varint
from rig.faults.wire.request import Role
from rig.faults.wire.stream import Unreadable, checked

_BY_ROLE = {
    Role.BACKGROUND: {
        1: "Fetch",
        2: "ListOffsets",
        3: "Metadata",
        10: "FindCoordinator",
        11: "JoinGroup",
        12: "Heartbeat",
        13: "LeaveGroup",
        14: "SyncGroup",
        17: "SaslHandshake",
        18: "ApiVersions",
        23: "OffsetForLeaderEpoch",
        32: "DescribeConfigs",
        36: "SaslAuthenticate",
        60: "DescribeCluster",
        68: "ConsumerGroupHeartbeat",
        71: "GetTelemetrySubscriptions",
        72: "PushTelemetry",
        75: "DescribeTopicPartitions",
        88: "StreamsGroupHeartbeat",
    },
    Role.READ: {
        9: "OffsetFetch",
        15: "DescribeGroups",
        16: "ListGroups",
        61: "DescribeProducers",
        65: "DescribeTransactions",
        66: "ListTransactions",
        69: "ConsumerGroupDescribe",
    },
    Role.WRITE: {
        0: "Produce",
        19: "CreateTopics",
        20: "DeleteTopics",
        21: "DeleteRecords",
        22: "InitProducerId",
        24: "AddPartitionsToTxn",
        25: "AddOffsetsToTxn",
        27: "WriteTxnMarkers",
        28: "TxnOffsetCommit",
        37: "CreatePartitions",
        42: "DeleteGroups",
        44: "IncrementalAlterConfigs",
        47: "OffsetDelete",
    },
    Role.COMMIT: {8: "OffsetCommit", 26: "EndTxn"},
}
_APIS = {key: (name, role) for role, names in _BY_ROLE.items() for key, name in names.items()}
_OTHER = ("Other", Role.WRITE)
_BLOCKING = ("Fetch", "JoinGroup", "SyncGroup")
_FLEXIBLE_FROM = {
    "Produce": 9,
    "Fetch": 12,
    "Metadata": 9,
    "FindCoordinator": 3,
    "DescribeCluster": 0,
    "OffsetCommit": 8,
    "TxnOffsetCommit": 3,
    "EndTxn": 3,
}
_MAX_REQUEST = 1 << 28  # The start of a TLS handshake reads as a greater length.
_HEADER = struct.Struct("!hhih")
_GROUP_DENIED, _TRANSACTION_DENIED = struct.pack("!h", 30), struct.pack("!h", 53)


def _framed(message: bytes) -> bytes:
    return struct.pack("!i", len(message)) + message


def _up_to_addresses(name: str, version: int) -> Layout | None:
    """Return the layout of a reply that says where brokers are."""
    if name == "Metadata":
        return [4 * (version >= 3), [4, ADDRESS, TEXT if version >= 1 else 0]]
    if name == "FindCoordinator":
        if version >= 4:
            return [4, [TEXT, 4, ADDRESS, 2, TEXT]]
        return [6, TEXT, 4, ADDRESS] if version else [6, ADDRESS]
    if name == "DescribeCluster":
        return [6, TEXT, int(version >= 1), TEXT, 4, [4, ADDRESS, TEXT, int(version >= 2)]]
    return None


def _up_to_hints(name: str, version: int) -> Layout | None:
    """Return the layout of a reply whose last tags may say where a new leader is."""
    if name == "Fetch" and version >= 16:
        return [10, [16, [30, [16], 4, TEXT]]]
    if name == "Produce" and version >= 10:
        return [[16 if version >= 13 else TEXT, [30, [4, TEXT], TEXT]], 4]
    return None


def _body(name: str, request: bytes) -> Fields:
    _, version, _, client_size = _HEADER.unpack_from(request)
    fields = Fields(request, _HEADER.size + max(client_size, 0), version >= _FLEXIBLE_FROM[name])
    fields.tags()
    return fields


class Dialect(Conversation):
    operations = ("Other", *(name for name, _ in _APIS.values()))

    def begin(self) -> None:
        self._waiting: deque[Call] = deque()

    def read_request(self) -> Call:
        size, key, version = struct.unpack("!ihh", self.requests.peek(8))
        if not (size < _MAX_REQUEST and 0 <= key < 256 and 0 <= version < 64):
            raise Unreadable("a request is too long, or of no known API")
        self.requests.skip(4)
        request = self.requests.read(checked(size, _HEADER.size))
        name, role = _APIS.get(key, _OTHER)
        call = Call(name, role, blocks=name in _BLOCKING, note=version)
        if name == "Produce":
            fields = _body(name, request)
            if version < 3 or not fields.text():
                call.role = Role.COMMIT
            call.answered = fields.fixed(2) == bytes(2)  # With acks=0 there is no reply.
            call.refusable = not call.answered
        elif name in ("OffsetCommit", "TxnOffsetCommit"):
            call.refusable = version >= _FLEXIBLE_FROM[name]
        else:
            call.refusable = name == "EndTxn"
        if not call.answered:
            self._waiting.append(call)
        return call

    def read_reply(self) -> None:
        size = checked(int.from_bytes(self.replies.read(4), signed=True), 4)
        call = self._waiting.popleft()
        name, version = call.operation, call.note
        if layout := _up_to_addresses(name, version):
            fields = self._read_fields(call, size, layout)
            self.replies.replace(_framed(fields.rerouted(self.shared.route)))
        elif layout := _up_to_hints(name, version):
            fields = self._read_fields(call, size, layout)
            if fields.at < size - 1:  # Without the hint, the client asks for metadata.
                self.replies.replace(_framed(fields.data[: fields.at] + varint(0)))
        else:
            self.replies.relay(size)
        self.answer(call)

    def _read_fields(self, call: Call, size: int, layout: Layout) -> Fields:
        fields = Fields(self.replies.read(size), 4, call.note >= _FLEXIBLE_FROM[call.operation])
        fields.tags()
        fields.skip(layout)
        return fields

    def refuse(self, call: Call, request: bytes, transient: bool) -> bytes:
        request, version = request[4:], call.note
        fields = _body(call.operation, request)
        if call.operation == "Produce":
            # The broker itself refuses each partition, when asked for a number of acks it lacks.
            fields.skip([TEXT] if version >= 3 else [])
            return _framed(request[: fields.at] + b"\0\2" + request[fields.at + 2 :])
        if call.operation == "EndTxn":
            outcome = _TRANSACTION_DENIED + b"\xff" * (10 if version >= 5 else 0)
        else:
            outcome = _deny_offsets(call, fields)
        correlation, tags = request[4:8], varint(0) if fields.flexible else b""
        call.refusal = _framed(correlation + tags + bytes(4) + outcome + tags)
        return _framed(struct.pack("!hh", 18, 0) + correlation + bytes(2))  # ApiVersions


def _deny_offsets(call: Call, fields: Fields) -> bytes:
    """Return the topics of a reply that denies each partition in a request to commit offsets."""
    transactional = call.operation == "TxnOffsetCommit"
    topic: Layout = [16 if call.note >= (6 if transactional else 10) else TEXT]
    fields.skip([TEXT, TEXT, 14, TEXT, TEXT] if transactional else [TEXT, 4, TEXT, TEXT])
    topics = fields.length(4)
    parts = [varint(topics + 1)]
    for _ in range(topics):
        start = fields.at
        fields.skip(topic)
        partitions = fields.length(4)
        parts.append(fields.data[start : fields.at])
        for _ in range(partitions):
            parts += [fields.fixed(4), _GROUP_DENIED, varint(0)]
            fields.skip([12, TEXT])
            fields.tags()
        fields.tags()
        parts.append(varint(0))
    return b"".join(parts)
