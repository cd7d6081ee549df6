"""Cassandra's native protocol, versions 3 to 5. A statement is named by its verb.

Drivers are shown no peers and no compression, so that all they send comes here and can be read.
"""

import re
import struct
from contextlib import suppress
from io import BytesIO
from typing import NamedTuple

from rig.faults.wire import sql
from rig.faults.wire.conversation import REFUSED, Call, Conversation
from rig.faults.wire.dialects._cassandra_segments import HEADER, read_message, wrap
from rig.faults.wire.request import Role
from rig.faults.wire.sql_session import Naming
from rig.faults.wire.sql_tokens import CQL
from rig.faults.wire.stream import Stream, Unreadable, checked

_ERROR, _STARTUP, _OPTIONS, _SUPPORTED, _QUERY, _RESULT = 0, 1, 5, 6, 7, 8
_PREPARE, _EXECUTE, _BATCH = 9, 10, 13
_QUIET = {_STARTUP: "Startup", _OPTIONS: "Options", 11: "Register", 15: "Authenticate"}
_COMPRESSED, _TRACED, _CUSTOM_PAYLOAD, _WARNINGS = 1, 2, 4, 8
_VERSIONS, _SEGMENTED_VERSIONS = (3, 4, 5, 6, 0x41, 0x42), (5, 6)
_METADATA_ID_VERSIONS = (5, 6, 0x42)
_REPLY = 0x80
_SHORT, _INT = struct.Struct("!H"), struct.Struct("!i")
_UNAUTHORIZED, _WRITE_TIMEOUT, _READ_TIMEOUT = 0x2100, 0x1100, 0x1200
_SERIAL, _COUNTER_COLUMN = 8, 5
_BATCH_TYPES = {0: b"BATCH", 1: b"UNLOGGED_BATCH", 2: b"COUNTER"}
_BATCH_WORDS = {b"batch": b"BATCH", b"unlogged": b"UNLOGGED_BATCH", b"counter": b"COUNTER"}
_SYSTEM_KEYSPACE = re.compile(r"system(_\w+)?")
_ALL_PEERS = re.compile(rb"SELECT\s.*\sFROM\s+system\.peers(_v2)?\s*", re.IGNORECASE)
_ADDS_A_NUMBER = re.compile(
    rb"""\bSET\s+[\w"]+\s*(=\s*[\w"]+\s*[+-]|[+-]=)\s*-?\d""", re.IGNORECASE
)


class _Query(NamedTuple):
    operation: str
    role: Role
    touches: frozenset[str] = frozenset()
    changes_rows: bool = False
    text: bytes = b""
    """Read again only if the query is to time out, to learn what type of write it is."""
    binds_counter: bool = False


class _Run(NamedTuple):
    """A request that runs queries."""

    queries: list[_Query]
    consistency: int
    batch_type: bytes = b""


_UNKNOWN = _Query("Execute", Role.COMMIT)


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


def _binds_counter(prepared: BytesIO, version: int) -> bool:
    """Read on from a prepared statement's id. An update of a counter binds the counter first."""
    if version in _METADATA_ID_VERSIONS:
        _text(prepared)  # The id of the result's metadata.
    _flags, markers = _number(prepared, 4), _number(prepared, 4)
    if version > 3:
        prepared.read(2 * _number(prepared, 4))  # The markers that make up the partition key.
    for _ in ("keyspace", "table", "column"):
        _text(prepared)
    return markers > 0 and _number(prepared) == _COUNTER_COLUMN


def _write_type(run: _Run) -> bytes:
    """Return the type that the server gives a timeout, by which a client decides on a retry."""
    first = run.queries[0] if run.queries else _UNKNOWN
    tokens = [token.lower() for query in {*run.queries} for token in CQL.tokens(query.text)]
    if b"if" in tokens:
        return b"CAS"
    if first.binds_counter or _ADDS_A_NUMBER.search(first.text):
        return b"COUNTER"
    if run.batch_type:
        return run.batch_type if len(run.queries) > 1 or run.batch_type == b"COUNTER" else b"SIMPLE"
    return _BATCH_WORDS.get(tokens[1], b"BATCH") if tokens[0] == b"begin" else b"SIMPLE"


def _no_replica_answered(consistency: int) -> bytes:
    return struct.pack("!Hii", consistency, 0, 1)


def _spliced(message: bytes, start: int, end: int, insert: bytes) -> bytes:
    body = message[HEADER.size : start] + insert + message[end:]
    return message[:5] + struct.pack("!i", len(body)) + body


class Dialect(Conversation):
    def begin(self) -> None:
        self._waiting: dict[int, Call] = {}
        self._segmented_requests = self._segmented_replies = False
        self._header = b""
        self._naming = Naming(self.shared)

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
        elif opcode == _PREPARE:
            call = Call("Prepare", Role.BACKGROUND, note=self._query(_text(_body(message), 4)))
        elif opcode in (_QUERY, _EXECUTE):
            run = self._read_query(message) if opcode == _QUERY else self._read_execute(message)
            call = self._call(run.queries[0], run)
        elif opcode == _BATCH:
            run = self._read_batch(message)
            touches = frozenset().union(*(query.touches for query in run.queries))
            call = self._call(_Query("BATCH", Role.COMMIT, touches, changes_rows=True), run)
        else:
            raise Unreadable("a request is of no known type")
        self._waiting[stream] = call
        return call

    def _call(self, query: _Query, run: _Run) -> Call:
        return Call(
            query.operation,
            query.role,
            refusable=query.role is Role.COMMIT or query.operation == "SELECT",
            contended=query.changes_rows,
            fails_after=query.changes_rows,
            touches=query.touches,
            note=run,
        )

    def _query(self, text: bytes) -> _Query:
        statement = sql.statements(text, CQL)[0]
        verb, names = statement.verb, statement.names
        if verb == "USE" and names:
            self._naming = Naming(self.shared, names[0][-1])
            return _Query(verb, Role.BACKGROUND)
        if verb == "SELECT" and names and names[0][1:] and _SYSTEM_KEYSPACE.fullmatch(names[0][0]):
            return _Query("Metadata", Role.BACKGROUND)
        role = Role.COMMIT if statement.role is Role.WRITE else statement.role
        changes_rows = role is Role.COMMIT and statement.contended
        return _Query(verb, role, self._naming.touches(names), changes_rows, text)

    def _read_query(self, message: bytes) -> _Run:
        body = _body(message)
        start, text = body.tell(), _text(body, 4)
        if len(text) < 1000 and _ALL_PEERS.fullmatch(text):
            text += b" WHERE peer = '0.0.0.0'"
            insert = struct.pack("!i", len(text)) + text
            self.requests.replace(self._framed(_spliced(message, start, body.tell(), insert)))
        return _Run([self._query(text)], _number(body))

    def _read_execute(self, message: bytes) -> _Run:
        body = _body(message)
        query = self.shared.memory.get(_text(body), _UNKNOWN)
        if message[0] in _METADATA_ID_VERSIONS:
            _text(body)
        return _Run([query], _number(body))

    def _read_batch(self, message: bytes) -> _Run:
        body, queries = _body(message), []
        batch_type = _BATCH_TYPES.get(_number(body, 1), b"BATCH")
        count, at = _number(body), body.tell()
        # A batch can have thousands of values, so they are skipped by offset. The server answers
        # a batch that is cut short, and the connection goes on.
        with suppress(struct.error):
            for _ in range(count):
                body.seek(at)
                if _number(body, 1):
                    queries.append(self.shared.memory.get(_text(body), _UNKNOWN))
                else:
                    queries.append(self._query(_text(body, 4)))
                (values,), at = _SHORT.unpack_from(message, body.tell()), body.tell() + 2
                for _ in range(values):
                    (length,) = _INT.unpack_from(message, at)
                    at += 4 + length if length > 0 else 4
        return _Run(queries, int.from_bytes(message[at : at + 2]), batch_type)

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
        elif opcode == _ERROR:
            call.refusal = b""  # A write that was to time out after its effect has had none.
        elif opcode == _RESULT and call.operation == "Prepare":
            body = _body(message)
            body.read(4)
            # Shared, because a statement that one connection prepares, any may execute.
            statement_id, counter = _text(body), _binds_counter(body, version & ~_REPLY)
            self.shared.memory[statement_id] = call.note._replace(binds_counter=counter)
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
        if transient:
            self._time_out(call, applied=False)
        elif call.role is Role.READ:
            self._fail(call, _READ_TIMEOUT, _no_replica_answered(call.note.consistency) + b"\0")
        else:
            self._fail(call, _UNAUTHORIZED)
        version, _, stream, _, _ = HEADER.unpack(self._header)
        return self._framed(HEADER.pack(version, 0, stream, _OPTIONS, 0))

    def fail_after(self, call: Call) -> None:
        self._time_out(call, applied=True)

    def _time_out(self, call: Call, applied: bool) -> None:
        write_type, consistency, contentions = _write_type(call.note), call.note.consistency, b""
        if write_type == b"BATCH" and not applied:
            # BATCH promises that the batch is in the log, from which the server will apply it.
            write_type = b"BATCH_LOG"
        elif write_type == b"CAS":
            consistency = _SERIAL
            contentions = bytes(2) if self._header[0] in _SEGMENTED_VERSIONS else b""
        details = _SHORT.pack(len(write_type)) + write_type + contentions
        self._fail(call, _WRITE_TIMEOUT, _no_replica_answered(consistency) + details)

    def _fail(self, call: Call, code: int, details: bytes = b"") -> None:
        version, _, stream, _, _ = HEADER.unpack(self._header)
        error = struct.pack("!iH", code, len(REFUSED)) + REFUSED + details
        header = HEADER.pack(version | _REPLY, 0, stream, _ERROR, len(error))
        call.refusal = self._framed(header + error)
