"""MongoDB. Requests have the names of its commands, and members' addresses become the proxy's."""

import struct
from typing import Any

import bson

from rig.faults.wire.conversation import LOOPBACK, REFUSED, Call, Conversation
from rig.faults.wire.request import Role
from rig.faults.wire.stream import Stream, Unreadable, checked

_HEADER = struct.Struct("<iiii")
_OP_REPLY, _OP_QUERY, _OP_MSG = 1, 2004, 2013
_CHECKSUM, _MORE_TO_COME = 1, 2
_QUIET = {"hello", "ping", "buildInfo", "endSessions", "killCursors", "saslStart", "saslContinue"}
_READS = {
    *("find", "getMore", "aggregate", "count", "distinct", "explain", "abortTransaction"),
    *("listCollections", "listDatabases", "listIndexes", "collStats", "dbStats", "serverStatus"),
}
_OUT_OF_DISK = {"code": 14031, "codeName": "OutOfDiskSpace"}
_CONFLICT = {"code": 112, "codeName": "WriteConflict", "errorLabels": ["TransientTransactionError"]}
_IN_TRANSACTION = b"\x08autocommit\0\0"


def _read(stream: Stream) -> bytes:
    length, _, _, operation = _HEADER.unpack(stream.peek(_HEADER.size))
    if operation not in (_OP_REPLY, _OP_QUERY, _OP_MSG):
        raise Unreadable("a message is of no known type")
    return stream.read(checked(length, _HEADER.size))


def _document(message: bytes) -> slice:
    """Find the command, or its reply, in a message."""
    operation = _HEADER.unpack_from(message)[3]
    if operation == _OP_MSG:
        at = 20
        while message[at]:
            at += 1 + checked(struct.unpack_from("<i", message, at + 1)[0])
        at += 1
    else:
        at = 36 if operation == _OP_REPLY else message.index(b"\0", 20) + 9
    return slice(at, at + struct.unpack_from("<i", message, at)[0])


def _flags(message: bytes) -> int:
    return message[16] if _HEADER.unpack_from(message)[3] == _OP_MSG else 0


def _message(number: int, answers: int, document: dict[str, Any], flags: int = 0) -> bytes:
    body = struct.pack("<IB", flags, 0) + bson.encode(document)
    return _HEADER.pack(_HEADER.size + len(body), number, answers, _OP_MSG) + body


class Dialect(Conversation):
    def begin(self) -> None:
        self._waiting: dict[int, Call] = {}

    def read_request(self) -> Call:
        message = _read(self.requests)
        command = message[_document(message)]
        name = command[5 : command.index(b"\0", 5)].decode()
        if name.lower() == "ismaster":
            name = "hello"
        call = Call(name, self._role(name, command), answered=bool(_flags(message) & _MORE_TO_COME))
        call.blocks = name in ("hello", "getMore")
        call.refusable = call.role >= Role.WRITE and not call.answered
        call.contended = _IN_TRANSACTION in command  # Outside one, the server retries by itself.
        if not call.answered:
            self._waiting[_HEADER.unpack_from(message)[1]] = call
        return call

    def _role(self, name: str, command: bytes) -> Role:
        if name in _QUIET:
            return Role.BACKGROUND
        if name in _READS and b"$out\0" not in command and b"$merge\0" not in command:
            return Role.READ
        in_transaction = _IN_TRANSACTION in command
        return Role.WRITE if in_transaction and name != "commitTransaction" else Role.COMMIT

    def read_reply(self) -> None:
        message = _read(self.replies)
        _, number, answers, _ = _HEADER.unpack_from(message)
        call = self._waiting.pop(answers)
        if _flags(message) & _MORE_TO_COME:  # The next reply of a stream answers this one.
            self._waiting[number] = Call(call.operation, call.role)
        if call.operation == "hello":
            self.replies.replace(self._rerouted(message))
        self.answer(call)

    def _rerouted(self, message: bytes) -> bytes:
        place = _document(message)
        hello = bson.decode(message[place])
        for field in hello.keys() & {"me", "primary"}:
            hello[field] = self._route(hello[field])
        for field in hello.keys() & {"hosts", "passives", "arbiters"}:
            hello[field] = [self._route(address) for address in hello[field]]
        _, number, answers, operation = _HEADER.unpack_from(message)
        if operation == _OP_MSG:
            return _message(number, answers, hello, _flags(message) & ~_CHECKSUM)
        rest = message[4 : place.start] + bson.encode(hello)
        return struct.pack("<i", len(rest) + 4) + rest

    def _route(self, address: str) -> str:
        host, _, port = address.rpartition(":")
        return f"{LOOPBACK}:{self.shared.route(host.strip('[]'), int(port))}"

    def refuse(self, call: Call, request: bytes, transient: bool) -> bytes:
        number = _HEADER.unpack_from(request)[1]
        command = bson.decode(request[_document(request)])
        error = _CONFLICT if transient else _OUT_OF_DISK
        call.refusal = _message(0, number, {"ok": 0.0, "errmsg": REFUSED.decode(), **error})
        if "autocommit" not in command:
            return _message(number, 0, {"ping": 1, "$db": "admin"})
        # Any failure aborts the transaction that it happens in.
        session = {field: command[field] for field in ("lsid", "txnNumber", "autocommit")}
        return _message(number, 0, {"abortTransaction": 1, **session, "$db": "admin"})
