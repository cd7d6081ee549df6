"""MySQL and MariaDB. A request is a command, and a statement is named by its verb."""

import struct
from collections import deque

from rig.faults.wire import sql
from rig.faults.wire.conversation import REFUSED, Call, Conversation
from rig.faults.wire.request import Role
from rig.faults.wire.sql_tokens import MYSQL
from rig.faults.wire.stream import Stream, Unreadable, checked

_FULL = 0xFFFFFF
_COMPRESS, _PROTOCOL_41, _SSL, _NO_EOF, _ZSTD, _ATTRIBUTES = (
    1 << n for n in (5, 9, 11, 24, 26, 27)
)
_IN_TRANSACTION, _AUTOCOMMIT, _MORE_RESULTS, _CURSOR = 1, 2, 8, 64
_QUERY, _PING, _CHANGE_USER, _PREPARE, _EXECUTE, _CLOSE, _FETCH = 3, 14, 17, 22, 23, 25, 28
_UNANSWERED = (1, 24, _CLOSE)
_ONE_PACKET = {2: "InitDB", 9: "Statistics", _PING: "Ping", 26: "Reset", 27: "Option", 31: "Reset"}
_OK, _LOCAL_FILE, _EOF, _ERROR = b"\0", b"\xfb", b"\xfe", b"\xff"
_DISK_FULL, _DEADLOCK = struct.pack("<H6s", 1021, b"#HY000"), struct.pack("<H6s", 1213, b"#40001")
_UNKNOWN = sql.Statement("Execute", Role.WRITE)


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


def _after_integer(payload: bytes, at: int) -> int:
    return at + {0xFC: 3, 0xFD: 4, 0xFE: 9}.get(payload[at], 1)


class Dialect(Conversation):
    def begin(self) -> None:
        self._capabilities = 0
        self._status = _AUTOCOMMIT
        self._waiting: deque[tuple[int, Call]] = deque()
        self._prepared: dict[bytes, sql.Statement] = {}
        self._newest = _UNKNOWN
        self._upload: Call | None = None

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
        call = self._name(command, payload)
        self._waiting.append((command, call))
        return call

    def _read_handshake(self, header: bytes) -> Call:
        if header[3] != 1 or header[2]:
            raise Unreadable("the first packet is no handshake")
        self._capabilities = int.from_bytes(_read_packet(self.requests)[:4], "little")
        if self._capabilities & (_SSL | _COMPRESS | _ZSTD | _PROTOCOL_41) != _PROTOCOL_41:
            raise Unreadable("the client asked for TLS or compression")
        call = Call("Handshake", Role.BACKGROUND)
        self._waiting.append((_CHANGE_USER, call))
        return call

    def _name(self, command: int, payload: bytes) -> Call:
        if command == _QUERY:
            text = payload[1:]
            if self._capabilities & _ATTRIBUTES:
                text = b"QUERY" if text[0] else text[2:]  # Attributes hide where the text starts.
            return self._run(sql.weightiest(sql.statements(text, MYSQL)))
        if command == _EXECUTE:
            # MariaDB's clients may execute the newest statement before they know its id.
            return self._run(self._prepared.get(payload[1:5], self._newest))
        if command == _PREPARE:
            self._newest = sql.weightiest(sql.statements(payload[1:], MYSQL))
            return Call("Prepare", Role.BACKGROUND, note=self._newest)
        if command == _FETCH:
            return Call("Fetch", Role.READ)
        if command == _CHANGE_USER:
            return Call("Handshake", Role.BACKGROUND)
        if command in _ONE_PACKET:
            return Call(_ONE_PACKET[command], Role.BACKGROUND)
        raise Unreadable(f"command {command} is not known")

    def _run(self, statement: sql.Statement) -> Call:
        role = statement.role
        if role is Role.WRITE and self._status & (_IN_TRANSACTION | _AUTOCOMMIT) == _AUTOCOMMIT:
            role = Role.COMMIT
        contended = statement.contended
        return Call(statement.verb, role, refusable=role >= Role.WRITE, contended=contended)

    def read_reply(self) -> None:
        first = _read_packet(self.replies)
        if not self._waiting:  # The greeting, or a last word before the server hangs up.
            return
        command, call = self._waiting[0]
        kind = first[:1]
        if kind == _ERROR or command in _ONE_PACKET:
            pass
        elif command == _CHANGE_USER:
            if kind != _OK:
                return
            self._read_status(first)
        elif command == _PREPARE:
            self._read_prepared(first, call)
        elif kind == _LOCAL_FILE and command == _QUERY:
            self._upload = Call("LoadDone", call.role)
            self._waiting[0] = (command, self._upload)
            self.answer(call)
            return
        elif self._read_result(first, command) & _MORE_RESULTS:
            return
        self._waiting.popleft()
        self.answer(call)

    def _read_prepared(self, first: bytes, call: Call) -> None:
        self._prepared[first[1:5]] = call.note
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
        at = 3 if plain_eof else _after_integer(payload, _after_integer(payload, 1))
        self._status = int.from_bytes(payload[at : at + 2], "little")
        return self._status

    def refuse(self, call: Call, request: bytes, transient: bool) -> bytes:
        packets = len(request) // (_FULL + 4) + 1
        call.refusal = _packet(_ERROR + (_DEADLOCK if transient else _DISK_FULL) + REFUSED, packets)
        # A failed statement leaves its transaction open. A deadlock or a failed commit does not.
        text = b"ROLLBACK" if transient or call.operation == "COMMIT" else b"DO 0"
        attributes = b"\0\1" if self._capabilities & _ATTRIBUTES else b""
        return _packet(bytes([_QUERY]) + attributes + text)
