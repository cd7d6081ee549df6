"""Cassandra's native protocol, versions 3 to 5. A statement is named by its verb.

Drivers are shown no peers and no compression, so that all they send comes here and can be read.
"""

import re
import struct
from io import BytesIO

from rig.faults.wire import sql
from rig.faults.wire.conversation import REFUSED, Call, Conversation
from rig.faults.wire.dialects._cassandra_segments import HEADER, read_message, wrap
from rig.faults.wire.request import Role
from rig.faults.wire.sql_tokens import CQL
from rig.faults.wire.stream import Stream, Unreadable, checked

_ERROR, _STARTUP, _OPTIONS, _SUPPORTED, _QUERY, _RESULT = 0, 1, 5, 6, 7, 8
_PREPARE, _EXECUTE, _BATCH = 9, 10, 13
_QUIET = {_STARTUP: "Startup", _OPTIONS: "Options", 11: "Register", 15: "Authenticate"}
_COMPRESSED, _TRACED, _CUSTOM_PAYLOAD, _WARNINGS = 1, 2, 4, 8
_VERSIONS, _SEGMENTED_VERSIONS = (3, 4, 5, 6, 0x41, 0x42), (5, 6)
_REPLY = 0x80
_UNAUTHORIZED, _WRITE_TIMEOUT = 0x2100, 0x1100
_NO_REPLICA_ANSWERED = struct.pack("!HiiH6s", 1, 0, 1, 6, b"SIMPLE")
_SYSTEM_TABLE = re.compile(rb"\bFROM\s+system(_\w+)?\.", re.IGNORECASE)
_ALL_PEERS = re.compile(rb"SELECT\s.*\sFROM\s+system\.peers(_v2)?\s*", re.IGNORECASE)
_BATCH_NAME, _UNKNOWN = ("BATCH", Role.COMMIT), ("Execute", Role.COMMIT)


def _read(stream: Stream, segmented: bool) -> bytes:
    if segmented:
        return read_message(stream)
    version, flags, _, _, length = HEADER.unpack(stream.peek(HEADER.size))
    if version & ~_REPLY not in _VERSIONS or flags & _COMPRESSED:
        raise Unreadable("a frame is compressed or of no known version")
    return stream.read(HEADER.size + checked(length))


def _number(body: BytesIO, size: int = 2) -> int:
    return int.from_bytes(body.read(size), signed=size == 4)


def _text(body: BytesIO, size: int = 2) -> bytes:
    return body.read(max(_number(body, size), 0))


def _body(message: bytes) -> BytesIO:
    """Return the message, opened after its header and any optional parts."""
    body, flags = BytesIO(message), message[1]
    body.seek(HEADER.size + (16 if message[0] & _REPLY and flags & _TRACED else 0))
    for _ in range(_number(body) if flags & _WARNINGS else 0):
        _text(body)
    for _ in range(_number(body) if flags & _CUSTOM_PAYLOAD else 0):
        _text(body)
        _text(body, 4)
    return body


def _name(text: bytes) -> tuple[str, Role]:
    verb, role, *_ = sql.statements(text, CQL)[0]
    if verb == "BATCH":
        return _BATCH_NAME
    if verb == "SELECT" and _SYSTEM_TABLE.search(text):
        return "Metadata", Role.BACKGROUND
    return verb, Role.COMMIT if role is Role.WRITE else role


def _spliced(message: bytes, start: int, end: int, insert: bytes) -> bytes:
    body = message[HEADER.size : start] + insert + message[end:]
    return message[:5] + struct.pack("!i", len(body)) + body


class Dialect(Conversation):
    def begin(self) -> None:
        self._waiting: dict[int, Call] = {}
        self._segmented_requests = self._segmented_replies = False
        self._header = b""

    def read_request(self) -> Call:
        message = _read(self.requests, self._segmented_requests)
        self._header = message[: HEADER.size]
        version, _, stream, opcode, _ = HEADER.unpack(self._header)
        if opcode == _STARTUP:
            if b"\0\x0bCOMPRESSION" in message:
                raise Unreadable("the client asked for compression")
            self._segmented_requests = version in _SEGMENTED_VERSIONS
        if opcode in _QUIET:
            call = Call(_QUIET[opcode], Role.BACKGROUND)
        elif opcode == _QUERY:
            call = Call(*self._read_query(message))
        elif opcode == _PREPARE:
            call = Call("Prepare", Role.BACKGROUND, note=_name(_text(_body(message), 4)))
        elif opcode == _EXECUTE:
            call = Call(*self.shared.memory.get(_text(_body(message)), _UNKNOWN))
        elif opcode == _BATCH:
            call = Call(*_BATCH_NAME)
        else:
            raise Unreadable("a request is of no known type")
        call.refusable = call.role is Role.COMMIT
        call.contended = call.operation in ("INSERT", "UPDATE", "DELETE", "BATCH")
        self._waiting[stream] = call
        return call

    def _read_query(self, message: bytes) -> tuple[str, Role]:
        body = _body(message)
        start, text = body.tell(), _text(body, 4)
        if len(text) < 1000 and _ALL_PEERS.fullmatch(text):
            text += b" WHERE peer = '0.0.0.0'"
            insert = struct.pack("!i", len(text)) + text
            self.requests.replace(self._framed(_spliced(message, start, body.tell(), insert)))
        return _name(text)

    def _framed(self, message: bytes) -> bytes:
        return wrap(message) if self._segmented_requests else message

    def read_reply(self) -> None:
        message = _read(self.replies, self._segmented_replies)
        version, _, stream, opcode, _ = HEADER.unpack_from(message)
        if not (call := self._waiting.pop(stream, None)):  # An event.
            return
        if call.operation == "Startup" and opcode != _ERROR:
            self._segmented_replies = version & ~_REPLY in _SEGMENTED_VERSIONS
        elif opcode == _SUPPORTED and not self._segmented_replies:
            self._offer_no_compression(message)
        elif opcode == _RESULT and call.note:
            body = _body(message)
            body.read(4)
            # Shared, because a statement that one connection prepares, any may execute.
            self.shared.memory[_text(body)] = call.note
        self.answer(call)

    def _offer_no_compression(self, message: bytes) -> None:
        body = _body(message)
        for _ in range(_number(body)):
            option, start = _text(body), body.tell()
            for _ in range(_number(body)):
                _text(body)
            if option == b"COMPRESSION":
                self.replies.replace(_spliced(message, start, body.tell(), bytes(2)))

    def refuse(self, call: Call, request: bytes, transient: bool) -> bytes:
        version, _, stream, _, _ = HEADER.unpack(self._header)
        code, details = (
            (_WRITE_TIMEOUT, _NO_REPLICA_ANSWERED) if transient else (_UNAUTHORIZED, b"")
        )
        error = struct.pack("!iH", code, len(REFUSED)) + REFUSED + details
        header = HEADER.pack(version | _REPLY, 0, stream, _ERROR, len(error))
        call.refusal = self._framed(header + error)
        return self._framed(HEADER.pack(version, 0, stream, _OPTIONS, 0))
