"""Postgres. A request is a Query, or an Execute with the messages that lead up to it."""

import struct
from collections import deque
from enum import Enum, auto

from rig.faults.wire import sql
from rig.faults.wire.conversation import REFUSED, Call, Conversation
from rig.faults.wire.request import Role
from rig.faults.wire.stream import Unreadable, checked

_HEADER = struct.Struct("!ci")
_ENCRYPTION_REQUESTS = (80877103, 80877104)
_UNKNOWN = [sql.Statement("Execute", Role.WRITE)]


def _message(kind: bytes, body: bytes = b"") -> bytes:
    return _HEADER.pack(kind, len(body) + 4) + body


_SYNC = _message(b"S")
_FLUSH = _message(b"H")
_ROLLBACK = _message(b"Q", b"ROLLBACK\0")
_DISK_FULL, _SERIALIZATION_FAILURE = (
    _message(b"E", b"SERROR\0VERROR\0C%b\0M%b\0\0" % (code, REFUSED))
    for code in (b"53100", b"40001")
)


class _Until(Enum):
    """What ends the reply to a call."""

    ONE_BYTE = auto()
    COMPLETION = auto()
    READY = auto()


class Dialect(Conversation):
    nudge = _FLUSH

    def begin(self) -> None:
        self._started = False
        self._waiting: deque[Call] = deque()
        self._errors: dict[Call, bytes] = {}
        self._prepared: dict[bytes, list[sql.Statement]] = {}
        self._portals: dict[bytes, list[sql.Statement]] = {}
        self._copy: Call | None = None
        self._copy_is_extended = False
        self._in_transaction = False
        self._unsynced_write = False
        self._last_size = 0

    def read_request(self) -> Call | None:
        if not self._started:
            return self._read_startup()
        parsed = False
        while True:
            kind, length = _HEADER.unpack(self.requests.read(5))
            body = self.requests.read(checked(length, 4) - 4)
            match kind:
                case b"P":
                    name, text, _ = body.split(b"\0", 2)
                    self._prepared[name] = sql.statements(text)
                    parsed = True
                case b"B":
                    portal, name, _ = body.split(b"\0", 2)
                    self._portals[portal] = self._prepared.get(name, _UNKNOWN)
                case b"C":
                    (self._prepared if body[:1] == b"S" else self._portals).pop(body[1:-1], None)
                case b"D":
                    pass
                case b"E":
                    found = self._portals.get(body[:-5], _UNKNOWN)
                    self._last_size = length + 1
                    return self._run(found, synced=self._read_trailer(), extended=True)
                case b"Q":
                    self._last_size = 0
                    return self._run(sql.statements(body[:-1]), synced=True, extended=False)
                case b"S":
                    return self._sync(parsed)
                case b"F":
                    return self._expect(Call("FunctionCall", Role.WRITE), _Until.READY)
                case b"c" | b"f":
                    return self._end_copy(failed=kind == b"f")
                case b"d" | b"H" | b"p" | b"X":
                    return None
                case _:
                    raise Unreadable("a message is of no known type")

    def _read_startup(self) -> Call:
        length, code = struct.unpack("!ii", self.requests.read(8))
        if not 8 <= length <= 10_000:
            raise Unreadable("the first message is no start-up")
        self.requests.skip(length - 8)
        if code in _ENCRYPTION_REQUESTS:
            return self._expect(Call("SSLRequest", Role.BACKGROUND), _Until.ONE_BYTE)
        self._started = True
        return self._expect(Call("Startup", Role.BACKGROUND), _Until.READY)

    def _read_trailer(self) -> bool:
        """Take in a Sync that follows, since that is when a lone statement commits.

        Waiting for the next message is safe: until it is sent, the client is owed no reply.
        """
        synced = self.requests.peek(5) == _SYNC
        if synced:
            self.requests.skip(5)
        return synced

    def _run(self, found: list[sql.Statement], synced: bool, extended: bool) -> Call:
        for statement in found:
            if statement.verb == "BEGIN" or statement.verb in sql.ENDS_TRANSACTION:
                self._in_transaction = statement.verb == "BEGIN"
                self._unsynced_write = False
            elif statement.role is Role.WRITE and not self._in_transaction:
                self._unsynced_write = True
        verb, role, reads_client = sql.weightiest(found)
        call = Call(verb, role, refusable=role >= Role.WRITE, contended=verb in sql.CONTENDED)
        if reads_client:
            # Both are queued now, because an error can end the copy before the client does.
            role = Role.WRITE if self._in_transaction else Role.COMMIT
            self._copy = Call("CopyDone", role, refusable=True, contended=True)
            self._copy_is_extended = extended
            self._unsynced_write = False
            self._expect(call, _Until.COMPLETION)
            self._expect(self._copy, _Until.READY)
            return call
        if synced and self._unsynced_write:
            call.role = Role.COMMIT
            self._unsynced_write = False
        return self._expect(call, _Until.READY if synced else _Until.COMPLETION)

    def _sync(self, parsed: bool) -> Call | None:
        commits, self._unsynced_write = self._unsynced_write, False
        call = Call("Sync", Role.COMMIT) if commits else Call("Parse", Role.BACKGROUND)
        self._expect(call, _Until.READY)
        return call if commits or parsed else None

    def _end_copy(self, failed: bool) -> Call | None:
        call, self._copy = self._copy, None
        if call and self._copy_is_extended:
            self._read_trailer()
        return None if failed else call

    def _expect(self, call: Call, until: _Until) -> Call:
        call.note = until
        self._waiting.append(call)
        return call

    def read_reply(self) -> None:
        replies, waiting = self.replies, self._waiting
        replies.need(1)
        if waiting and waiting[0].note is _Until.ONE_BYTE:
            if replies.read(1) != b"N":
                raise Unreadable("the server agreed to encrypt")
            self.answer(waiting.popleft())
            return
        self._skip_rows()
        kind, length = _HEADER.unpack(replies.read(5))
        replies.relay(checked(length, 4) - 4)
        if kind == b"Z":
            while waiting:
                self.answer(call := waiting.popleft())
                if call.note is _Until.READY:
                    break
        elif waiting and kind in b"CEGIs":
            if error := self._errors.pop(waiting[0], None):
                replies.replace(error)
            # After an error the server skips the rest of a pipeline.
            while waiting and waiting[0].note is _Until.COMPLETION:
                self.answer(waiting.popleft())
                if kind != b"E":
                    break

    def _skip_rows(self) -> None:
        """Pass the rows and acknowledgements that have arrived, which are most of the traffic."""
        data, at, unpack = self.replies.data, self.replies.at, _HEADER.unpack_from
        last = len(data) - 5
        while at <= last:
            kind, length = unpack(data, at)
            if kind not in b"Dd12Tn" or length < 4 or at + length > last + 4:
                break
            at += length + 1
        self.replies.at = at
        self.replies.accept()

    def refuse(self, call: Call, request: bytes, transient: bool) -> bytes:
        # The server really fails the stand-in, so that the transaction is left as after any error.
        self._errors[call] = _SERIALIZATION_FAILURE if transient else _DISK_FULL
        trailer = _SYNC if request.endswith(_SYNC) else b""
        if call.operation == "CopyDone":
            return _message(b"f", REFUSED + b"\0") + trailer
        ends = call.operation in sql.ENDS_TRANSACTION
        if not self._last_size:
            return _ROLLBACK if ends else _message(b"Q", REFUSED + b"\0")
        prelude = request[: -self._last_size - len(trailer)]
        if ends and trailer:
            return prelude + _ROLLBACK
        return prelude + _message(b"E", REFUSED + b"\0" + bytes(4)) + trailer
