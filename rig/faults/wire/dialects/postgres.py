"""Postgres. A request is a Query, or an Execute with the messages that lead up to it.

Outside a transaction, all the Executes up to a Sync are one request, since they commit as one.
A reader of the log makes a request each time that it acknowledges more of it.
"""

import struct
from collections import deque
from dataclasses import dataclass
from enum import Enum, auto

from rig.faults.wire import sql
from rig.faults.wire.conversation import REFUSED, Call, Conversation
from rig.faults.wire.request import Role
from rig.faults.wire.sql_session import Naming, Session, merged
from rig.faults.wire.sql_tokens import POSTGRES
from rig.faults.wire.stream import Unreadable, checked

_HEADER = struct.Struct("!ci")
_ENCRYPTION_REQUESTS = (80877103, 80877104)
_DEFAULT_SCHEMAS = ("public", "pg_catalog", "pg_temp")
_IDLE, _FAILED = b"I", b"E"
_LOG = frozenset({"wal"})
_STATUS_UPDATE = struct.Struct("!c8xQ")
"""The start of a standby's message: its kind and, in a status update, what it has flushed."""


def _message(kind: bytes, body: bytes = b"") -> bytes:
    return _HEADER.pack(kind, len(body) + 4) + body


_SYNC = _message(b"S")
_FLUSH = _message(b"H")
_ROLLBACK = _message(b"Q", b"ROLLBACK\0")
# The server quotes REFUSED when it fails one of these, which tells that error from any other.
_FAILING_STATEMENT = b"SELECT '%b'::int" % REFUSED
_FAILING_EXECUTE = _message(b"E", REFUSED + b"\0" + bytes(4))
_FAILING_COPY = _message(b"f", REFUSED + b"\0")
_DISK_FULL, _SERIALIZATION_FAILURE, _STATEMENT_TIMEOUT = (
    _message(b"E", b"SERROR\0VERROR\0C%b\0M%b\0\0" % (code, REFUSED))
    for code in (b"53100", b"40001", b"57014")
)


class _Until(Enum):
    """What ends the reply to a call."""

    ONE_BYTE = auto()
    COMPLETION = auto()
    READY = auto()


@dataclass(slots=True)
class _Reply:
    """What a call waits for."""

    until: _Until
    completions: int = 1
    error: bytes = b""
    """Takes the place of the error that a stand-in causes."""
    hides_rollback: bool = False
    hides_ready: bool = False


class Dialect(Conversation):
    nudge = _FLUSH

    def begin(self) -> None:
        self._started = False
        self._session = Session(self.shared, Naming(self.shared, *_DEFAULT_SCHEMAS))
        self._waiting: deque[Call] = deque()
        self._prepared: dict[bytes, sql.Statement] = {}
        self._portals: dict[bytes, sql.Statement] = {}
        self._copy: Call | None = None
        self._copy_is_extended = False
        self._newest: Call | None = None
        # The call that the server's last ReadyForQuery answered, and the status that it gave.
        self._ready: tuple[Call | None, bytes] = (None, _IDLE)
        # Where each Execute of the current request starts and ends. A Query has none.
        self._executes: list[tuple[int, int]] = []
        self._naming_statement = 0
        self._flushed: int | None = None
        """How much of the log the client has acknowledged, once it follows the log."""

    def read_request(self) -> Call | None:
        if not self._started:
            return self._read_startup()
        self.requests.need(5)
        self._adopt_status()
        self._executes = []
        batch: list[Call] = []
        parsed, size = False, 0
        while True:
            kind, length = _HEADER.unpack(self.requests.peek(5))
            if batch and kind not in b"PBCDEHS":
                return self._request(batch, synced=False)
            body = self.requests.read(checked(length, 4) + 1)[5:]
            size += length + 1
            match kind:
                case b"P":
                    name, text, _ = body.split(b"\0", 2)
                    self._prepared[name] = sql.statements(text)[0]
                    parsed = True
                case b"B":
                    portal, name, _ = body.split(b"\0", 2)
                    self._portals[portal] = self._prepared.get(name, sql.UNKNOWN)
                case b"C":
                    (self._prepared if body[:1] == b"S" else self._portals).pop(body[1:-1], None)
                case b"D":
                    pass
                case b"E":
                    statement = self._portals.get(body[:-5], sql.UNKNOWN)
                    batch.append(self._session.run(statement))
                    self._executes.append((size - length - 1, size))
                    if statement.reads_client:
                        self._read_trailer()
                        return self._start_copy(batch, len(batch) - 1)
                    if self._session.in_transaction or statement.verb in sql.ENDS_TRANSACTION:
                        return self._request(batch, synced=self._read_trailer())
                case b"Q":
                    return self._query(sql.statements(body[:-1]))
                case b"S" | b"H" if batch:
                    return self._request(batch, synced=kind == b"S")
                case b"S":
                    return self._sync(parsed)
                case b"F":
                    call = self._session.run(sql.Statement("FunctionCall", Role.WRITE))
                    self._request([call], synced=True).refusable = False
                    return call
                case b"c" | b"f":
                    return self._end_copy(failed=kind == b"f")
                case b"d" if self._flushed is not None:
                    return self._acknowledge(body)
                case b"d" | b"H" | b"p" | b"X":
                    return None
                case _:
                    raise Unreadable("a message is of no known type")

    def _read_startup(self) -> Call:
        length, code = struct.unpack("!ii", self.requests.read(8))
        if not 8 <= length <= 10_000:
            raise Unreadable("the first message is no start-up")
        fields = self.requests.read(length - 8).decode(errors="replace").split("\0")
        if code in _ENCRYPTION_REQUESTS:
            return self._expect(Call("SSLRequest", Role.BACKGROUND), _Until.ONE_BYTE)
        self._started = True
        database = dict(zip(fields[::2], fields[1::2], strict=False)).get("database", "")
        self._session.naming = Naming(self.shared, database, *_DEFAULT_SCHEMAS)
        return self._expect(Call("Startup", Role.BACKGROUND), _Until.READY)

    def _adopt_status(self) -> None:
        """Statements can fail, so the server's word counts, if it has answered all of them."""
        answered, status = self._ready
        if answered is not self._newest:
            return
        if status == _IDLE:
            self._session.end()
        else:
            self._session.in_transaction, self._session.failed = True, status == _FAILED

    def _read_trailer(self) -> bool:
        """Take in a Sync that follows.

        Waiting for the next message is safe: until it is sent, the client is owed no reply.
        """
        synced = self.requests.peek(5) == _SYNC
        if synced:
            self.requests.skip(5)
        return synced

    def _query(self, found: tuple[sql.Statement, ...]) -> Call:
        if found[0].verb == "START_REPLICATION":
            return self._follow_log(found[0])
        batch = [self._session.run(statement) for statement in found]
        for index, statement in enumerate(found):
            if statement.reads_client:
                return self._start_copy(batch, index)
        return self._request(batch, synced=True)

    def _follow_log(self, statement: sql.Statement) -> Call:
        slot = statement.words[2].strip(b'"').decode(errors="replace")
        self.shared.intake.claimed(f"the replication slot {slot}")
        self._flushed, self.nudge = 0, b""  # A Flush would end the stream.
        call = self._expect(Call(statement.verb, Role.READ, touches=_LOG), _Until.COMPLETION)
        self._expect(Call("Sync", Role.BACKGROUND), _Until.READY)
        return call

    def _acknowledge(self, body: bytes) -> Call | None:
        kind, flushed = _STATUS_UPDATE.unpack_from(body)
        if kind != b"r" or flushed <= (self._flushed or 0):
            return None
        self._flushed = flushed
        return Call("StandbyStatusUpdate", Role.COMMIT, answered=True, touches=_LOG)

    def _request(self, batch: list[Call], synced: bool) -> Call:
        call, self._naming_statement = merged(batch)
        if not synced:
            return self._expect(call, _Until.COMPLETION, len(batch))
        self._commit_implicitly(call)
        return self._expect(call, _Until.READY)

    def _commit_implicitly(self, call: Call) -> None:
        if not self._session.in_transaction:
            self._session.commit(call)

    def _start_copy(self, batch: list[Call], index: int) -> Call:
        """The statements of `batch` that follow the COPY at `index` run once its rows are in."""
        rest, _ = merged(batch[index:])
        self._copy = Call("CopyDone", rest.role, True, True, touches=rest.touches)
        call, self._naming_statement = batch[index], index
        self._copy_is_extended = bool(self._executes)
        self._commit_implicitly(self._copy)
        # Both are queued now, because an error can end the copy before the client does.
        self._expect(call, _Until.COMPLETION, len(batch))
        self._expect(self._copy, _Until.READY)
        return call

    def _sync(self, parsed: bool) -> Call | None:
        call = Call("Sync", Role.BACKGROUND, contended=True)
        self._commit_implicitly(call)
        self._expect(call, _Until.READY)
        if call.role is Role.COMMIT:
            return call
        call.operation = "Parse"
        return call if parsed else None

    def _end_copy(self, failed: bool) -> Call | None:
        call, self._copy = self._copy, None
        if call and self._copy_is_extended:
            self._read_trailer()
        return None if failed else call

    def _expect(self, call: Call, until: _Until, completions: int = 1) -> Call:
        call.note = _Reply(until, completions)
        self._newest = call
        self._waiting.append(call)
        return call

    def read_reply(self) -> None:
        replies, waiting = self.replies, self._waiting
        replies.need(1)
        if waiting and waiting[0].note.until is _Until.ONE_BYTE:
            if replies.read(1) != b"N":
                raise Unreadable("the server agreed to encrypt")
            self.answer(waiting.popleft())
            return
        self._skip_rows()
        kind, length = _HEADER.unpack(replies.read(5))
        if not waiting or kind not in b"CEGIsWZ":
            replies.relay(checked(length, 4) - 4)
            return
        body = replies.read(checked(length, 4) - 4)
        reply: _Reply = waiting[0].note
        if reply.error and self._disguise(reply, kind, body):
            return
        if kind == b"Z":
            while waiting:
                call = waiting.popleft()
                self._ready = call, body
                self.answer(call)
                if call.note.until is _Until.READY:
                    break
        elif kind == b"E":
            # After an error the server skips the rest of a pipeline.
            while waiting and waiting[0].note.until is _Until.COMPLETION:
                self.answer(waiting.popleft())
        elif reply.until is _Until.COMPLETION:
            reply.completions -= 1
            if kind == b"G" or not reply.completions:
                self.answer(waiting.popleft())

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

    def _disguise(self, reply: _Reply, kind: bytes, body: bytes) -> bool:
        """Make the replies to a stand-in look like a real failure. Return whether this one goes."""
        if kind == b"E" and REFUSED in body:
            self.replies.replace(reply.error)
            return False
        if reply.hides_rollback and (kind, body) == (b"C", b"ROLLBACK\0"):
            reply.hides_rollback = False
        elif reply.hides_ready and not reply.hides_rollback and kind == b"Z":
            reply.hides_ready = False
        else:
            return False
        self.replies.take()
        return True

    def refuse(self, call: Call, request: bytes, transient: bool) -> bytes:
        """The server runs what comes before the refused statement, and really fails in its place.

        That leaves the transaction as any error does. A commit that fails also ends it.
        """
        reply: _Reply = call.note
        lasting_error = _STATEMENT_TIMEOUT if call.role is Role.READ else _DISK_FULL
        reply.error = _SERIALIZATION_FAILURE if transient else lasting_error
        if call.operation == "CopyDone":
            return _FAILING_COPY + _SYNC * request.endswith(_SYNC)
        if call.operation == "Sync":
            return request.removesuffix(_SYNC) + _FAILING_EXECUTE + _SYNC
        reply.hides_rollback = call.operation in sql.ENDS_TRANSACTION
        if self._executes:
            start, end = self._executes[self._naming_statement]
            reply.hides_ready = reply.hides_rollback
            stand_in = _ROLLBACK * reply.hides_rollback + _FAILING_EXECUTE
            return request[:start] + stand_in + request[end:]
        before = sql.text_before(request[5:-1], self._naming_statement, POSTGRES)
        stand_in = b"ROLLBACK;" * reply.hides_rollback + _FAILING_STATEMENT
        return _message(b"Q", before + stand_in + b"\0")
