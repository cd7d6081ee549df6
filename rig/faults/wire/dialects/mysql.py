"""MySQL and MariaDB. A request is a command, and a statement is named by its verb."""

import struct
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from rig.faults.wire import sql
from rig.faults.wire.conversation import Call, Conversation
from rig.faults.wire.dialects import _mysql_fields as fields
from rig.faults.wire.dialects._mysql_session import Failure, MysqlSession
from rig.faults.wire.request import Role
from rig.faults.wire.sql_session import Naming, merged
from rig.faults.wire.sql_tokens import MYSQL
from rig.faults.wire.stream import Stream, Unreadable, checked

_FULL = 0xFFFFFF
_COMPRESS, _PROTOCOL_41, _SSL, _NO_EOF, _ZSTD, _ATTRIBUTES = (
    1 << n for n in (5, 9, 11, 24, 26, 27)
)
_MORE_RESULTS, _CURSOR = 8, 64
_INIT_DB, _QUERY, _PING, _CHANGE_USER, _PREPARE, _EXECUTE = 2, 3, 14, 17, 22, 23
_CLOSE, _RESET_STATEMENT, _FETCH, _RESET = 25, 26, 28, 31
_BINLOG_DUMPS = (18, 30)
_UNANSWERED = (1, 24, _CLOSE)
_ONE_PACKET = {
    _INIT_DB: "InitDB",
    9: "Statistics",
    _PING: "Ping",
    21: "RegisterReplica",
    27: "Option",
    _RESET_STATEMENT: "Reset",
    _RESET: "Reset",
}
_OK, _LOCAL_FILE, _EOF, _ERROR = b"\0", b"\xfb", b"\xfe", b"\xff"


@dataclass(slots=True)
class _Prepared:
    statement: sql.Statement
    parameters: int = 0
    lost_types: bytes = b""
    """The types of its parameters, if they came with an execution that the server never saw."""


@dataclass(slots=True)
class _Reply:
    """What a call waits for."""

    command: int
    prepared: _Prepared | None = None
    upload: Call | None = None
    error: bytes = b""
    """Takes the place of the last packet."""
    overrides_error: bool = False
    hidden: int = 0
    """How many packets come first, for commands that the client did not send."""
    hidden_after: int = 0
    renumbered_by: int = 0


def _packet(payload: bytes, sequence: int = 0) -> bytes:
    return struct.pack("<I", len(payload) | sequence % 256 << 24) + payload


def _read_packet(stream: Stream) -> bytes:
    """Return the payload or, of one that fills several packets, the part in the first."""
    length = total = int.from_bytes(stream.read(4)[:3], "little")
    payload = stream.read(length)
    while length == _FULL:
        length = int.from_bytes(stream.read(4)[:3], "little")
        total = checked(total + length)
        stream.skip(length)
    return payload


class Dialect(Conversation):
    def begin(self) -> None:
        self._capabilities = 0
        self._session = MysqlSession(self.shared)
        self._waiting: deque[Call] = deque()
        self._prepared: dict[bytes, _Prepared] = {}
        self._newest_prepared = _Prepared(sql.UNKNOWN)
        self._upload: Call | None = None
        # The latest reply had a status or the code of an error, until the session has adopted it.
        self._status: int | None = None
        self._error_code = 0
        # The newest request, for `refuse`: its payload, the statement that names it, the place of
        # that statement, and the XA branch that was open before it.
        self._payload = b""
        self._named_by = sql.UNKNOWN, 0, b""

    def read_request(self) -> Call | None:
        header = self.requests.peek(4)
        if not self._capabilities:
            return self._read_handshake(header)
        payload = _read_packet(self.requests)
        if upload := self._upload:
            self._upload = upload if payload else None
            return None if payload else upload
        if header[3]:  # A step of authentication.
            return None
        command = payload[0]
        if command in _UNANSWERED:
            if command == _CLOSE:
                self._prepared.pop(payload[1:5], None)
            return None
        if not self._waiting:
            self._adopt_status()
        self._payload = payload
        reply = _Reply(command)
        return self._expect(self._name(reply, payload), reply)

    def _expect(self, call: Call, reply: _Reply) -> Call:
        call.note = reply
        self._waiting.append(call)
        return call

    def _adopt_status(self) -> None:
        if self._status is None:
            self._session.adopt_error(self._error_code)
        else:
            self._session.adopt(self._status)
        self._status, self._error_code = None, 0

    def _read_handshake(self, header: bytes) -> Call:
        if header[3] != 1 or header[2]:
            raise Unreadable("the first packet is no handshake")
        payload = _read_packet(self.requests)
        self._capabilities = int.from_bytes(payload[:4], "little")
        if self._capabilities & (_SSL | _COMPRESS | _ZSTD | _PROTOCOL_41) != _PROTOCOL_41:
            raise Unreadable("the client asked for TLS or compression")
        self._use(fields.database(payload).decode(errors="replace"))
        return self._expect(Call("Handshake", Role.BACKGROUND), _Reply(_CHANGE_USER))

    def _use(self, database: str) -> None:
        self._session.naming = Naming(self.shared, database)

    @property
    def _attributes(self) -> bool:
        return bool(self._capabilities & _ATTRIBUTES)

    def _name(self, reply: _Reply, payload: bytes) -> Call:
        command = reply.command
        if command == _QUERY:
            text = payload[fields.text_start(payload, self._attributes) :]
            return self._run(sql.statements(text, MYSQL), reply)
        if command == _EXECUTE:
            # MariaDB's clients may execute the newest statement before they know its id.
            reply.prepared = self._prepared.get(payload[1:5], self._newest_prepared)
            if reply.prepared.lost_types:
                self._restore_types(reply.prepared, payload)
            return self._run([reply.prepared.statement], reply)
        if command == _PREPARE:
            statement = sql.statements(payload[1:], MYSQL)[0]
            reply.prepared = self._newest_prepared = _Prepared(statement)
            return Call("Prepare", Role.BACKGROUND)
        if command == _FETCH:
            return Call("Fetch", Role.READ)
        if command in _BINLOG_DUMPS:
            return Call("BinlogDump", Role.READ, blocks=True, touches={"binlog"})
        if command == _INIT_DB:
            self._use(payload[1:].decode(errors="replace"))
        if command in (_CHANGE_USER, _RESET):
            self._session.end()
        if command == _CHANGE_USER:
            return Call("Handshake", Role.BACKGROUND)
        if command in _ONE_PACKET:
            return Call(_ONE_PACKET[command], Role.BACKGROUND)
        raise Unreadable(f"command {command} is not known")

    def _run(self, found: Sequence[sql.Statement], reply: _Reply) -> Call:
        calls, branches = [], []
        for index, statement in enumerate(found):
            if failure := self._session.after_deadlock(statement):
                reply.overrides_error = True
                self.requests.replace(self._stand_in(failure, index, reply, self.requests.take()))
                return Call(statement.verb, Role.READ)
            branches.append(self._session.branch)
            calls.append(self._session.run(statement))
            if statement.verb == "USE" and statement.names:
                self._use(statement.names[0][-1])
        call, index = merged(calls)
        self._named_by = found[index], index, branches[index]
        reply.upload = (
            Call("LoadDone", call.role, touches=call.touches) if call.operation == "LOAD" else None
        )
        if reply.upload and b"local" in found[index].words:
            call.role = Role.WRITE  # Nothing lasts until the client has sent the file.
        return call

    def _restore_types(self, prepared: _Prepared, payload: bytes) -> None:
        """A client sends the types of its parameters once, and counts on the server having them."""
        where = fields.bound_types(payload, prepared.parameters, self._attributes)
        if payload[where] == b"\0" and len(payload) + len(prepared.lost_types) < _FULL:
            self._payload = payload[: where.start] + prepared.lost_types + payload[where.stop :]
            self.requests.replace(_packet(self._payload))
        prepared.lost_types = b""

    def read_reply(self) -> None:
        sequence = self.replies.peek(4)[3]
        first = _read_packet(self.replies)
        if not self._waiting:  # The greeting, or a last word before the server hangs up.
            return
        call = self._waiting[0]
        reply: _Reply = call.note
        command, kind = reply.command, first[:1]
        if reply.hidden:
            reply.hidden -= 1
            self.replies.take()
            return
        if kind == _ERROR:
            self._read_error(first)
        elif command in _BINLOG_DUMPS and kind != _EOF:
            return  # Each event is a packet, and the reply may never end.
        elif command in (*_ONE_PACKET, *_BINLOG_DUMPS):
            pass
        elif command == _CHANGE_USER:
            if kind != _OK:
                return
            self._read_status(first)
        elif reply.prepared and command == _PREPARE:
            self._read_prepared(first, reply.prepared)
        elif kind == _LOCAL_FILE and command == _QUERY:
            upload = reply.upload or Call("LoadDone", call.role)
            upload.note = _Reply(command)
            self._upload = self._waiting[0] = upload
            self.answer(call)
            return
        elif self._read_result(first, command) & _MORE_RESULTS:
            return
        # If a statement before the stand-in has really failed, the client is told of that.
        if reply.error and (kind == _OK or (kind == _ERROR and reply.overrides_error)):
            call.refusal = _packet(reply.error, sequence + reply.renumbered_by)
        for _ in range(reply.hidden_after):
            call.refusal = call.refusal or self.replies.take()
            if (extra := _read_packet(self.replies))[:1] == _OK:
                self._read_status(extra)
        self._waiting.popleft()
        self.answer(call)

    def _read_error(self, payload: bytes) -> None:
        self._status, self._error_code = None, int.from_bytes(payload[1:3], "little")

    def _read_prepared(self, first: bytes, prepared: _Prepared) -> None:
        self._prepared[first[1:5]] = prepared
        prepared.parameters = int.from_bytes(first[7:9], "little")
        for count in struct.unpack_from("<HH", first, 5):
            for _ in range(count + (count and not self._capabilities & _NO_EOF)):
                _read_packet(self.replies)

    def _read_result(self, first: bytes, command: int) -> int:
        """Read one result to its end, and return the server's status."""
        if command == _FETCH:
            return self._read_rows(first)
        if first[:1] == _OK:
            return self._read_status(first)
        status = self._read_rows(first)
        if status and not self._capabilities & _NO_EOF and not status & _CURSOR:
            return self._read_rows(b"")  # That was only the end of the columns.
        return status

    def _read_rows(self, payload: bytes) -> int:
        while payload[:1] != _ERROR:
            if payload[:1] == _EOF and len(payload) < _FULL:
                return self._read_status(payload) | 1 << 16  # Not zero, which stands for an error.
            self._skip_rows()
            payload = _read_packet(self.replies)
        self._read_error(payload)
        return 0

    def _skip_rows(self) -> None:
        """Pass the rows that have arrived, which are most of the traffic."""
        data, at = self.replies.data, self.replies.at
        size = len(data)
        while at + 4 < size and data[at + 4] < 0xFE:
            length = data[at] | data[at + 1] << 8 | data[at + 2] << 16
            if length == _FULL or at + 4 + length > size:
                break
            at += 4 + length
        self.replies.at = at
        self.replies.accept()

    def _read_status(self, payload: bytes) -> int:
        plain_eof = payload[:1] == _EOF and not self._capabilities & _NO_EOF
        at = 3 if plain_eof else fields.integer(payload, fields.integer(payload, 1)[1])[1]
        status = self._status = int.from_bytes(payload[at : at + 2], "little")
        return status

    def refuse(self, call: Call, request: bytes, transient: bool) -> bytes:
        statement, index, branch = self._named_by
        failure = self._session.refuse(statement, call, branch, transient)
        return self._stand_in(failure, index, call.note, request)

    def _stand_in(self, failure: Failure, index: int, reply: _Reply, request: bytes) -> bytes:
        """Return the commands that take the place of a request from its statement at `index` on."""
        payload, texts, commands = self._payload, list(failure.stand_ins), []
        if prepared := reply.prepared:
            # An execution that fails still uses up its long values, and leaves its types behind.
            commands.append(bytes([_RESET_STATEMENT]) + payload[1:5])
            types = payload[fields.bound_types(payload, prepared.parameters, self._attributes)]
            prepared.lost_types = types if len(types) > 1 else b""
        elif index:
            text = payload[fields.text_start(payload, self._attributes) :]
            # The first stand-in ends the client's own query, and the rest follow it unseen.
            texts[0] = sql.text_before(text, index, MYSQL) + texts[0]
        no_attributes = b"\0\1" * self._attributes
        commands += [bytes([_QUERY]) + no_attributes + text for text in texts]
        reply.error = failure.error
        if index:
            reply.hidden_after = len(commands) - 1
        else:
            reply.hidden = len(commands) - 1
        reply.renumbered_by = len(request) // (_FULL + 4)
        return b"".join(map(_packet, commands))
