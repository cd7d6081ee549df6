"""Redis, in RESP2 and RESP3. A request is a command."""

from collections import deque

from rig.faults.wire.conversation import REFUSED, Call, Conversation
from rig.faults.wire.request import Role
from rig.faults.wire.stream import Unreadable, checked

_QUIET = set("AUTH CLIENT COMMAND CONFIG ECHO HELLO INFO PING QUIT RESET SELECT TIME".split())  # noqa: SIM905
_READS = set(
    """
    BITCOUNT BITPOS DBSIZE DISCARD DUMP EVAL_RO EVALSHA_RO EXISTS FCALL_RO GET GETBIT GETRANGE
    HEXISTS HGET HGETALL HKEYS HLEN HMGET HSCAN HSTRLEN HVALS KEYS LINDEX LLEN LPOS LRANGE MGET
    MULTI OBJECT PFCOUNT PTTL SCAN SCARD SCRIPT SDIFF SINTER SISMEMBER SMEMBERS SMISMEMBER SSCAN
    STRLEN SUNION TTL TYPE UNWATCH WAIT WAITAOF WATCH XINFO XLEN XPENDING XRANGE XREAD XREVRANGE
    ZCARD ZCOUNT ZMSCORE ZRANGE ZRANGEBYLEX ZRANGEBYSCORE ZRANK ZREVRANGE ZREVRANK ZSCAN ZSCORE
    """.split()  # noqa: SIM905
)
_BLOCKING = set(
    "BLMOVE BLMPOP BLPOP BRPOP BRPOPLPUSH BZMPOP BZPOPMAX BZPOPMIN XREAD XREADGROUP".split()  # noqa: SIM905
)
# After one of these, replies no longer match requests one for one.
_SUBSCRIBING = {"MONITOR", "PSUBSCRIBE", "SSUBSCRIBE", "SUBSCRIBE"}


class Dialect(Conversation):
    def begin(self) -> None:
        self._waiting: deque[Call] = deque()
        self._in_transaction = self._subscribed = False

    def read_request(self) -> Call | None:
        if not (command := self._read_command()):
            return None
        name = command.decode().upper().replace(".", "_").replace("-", "_")
        if not name.isidentifier() or len(name) > 40:
            raise Unreadable("a command has no name")
        if name in _SUBSCRIBING:
            self._subscribed = True
        if self._subscribed and (name in _QUIET or name.endswith(("SUBSCRIBE", "MONITOR"))):
            return Call(name, Role.BACKGROUND, answered=True)
        if self._subscribed:
            raise Unreadable("commands share a connection with a subscription")
        if name in ("MULTI", "EXEC", "DISCARD", "RESET"):
            self._in_transaction = name == "MULTI"
        if name in _QUIET or name in _READS:
            call = Call(name, Role.BACKGROUND if name in _QUIET else Role.READ)
        else:
            call = Call(name, Role.WRITE if self._in_transaction else Role.COMMIT, refusable=True)
        call.blocks = name in _BLOCKING
        self._waiting.append(call)
        return call

    def _read_command(self) -> bytes:
        requests = self.requests
        first = requests.peek(1)
        if first != b"*":
            if not (first.isalpha() or first.isspace()):
                raise Unreadable("a command is neither an array nor a line")
            return requests.line().strip().partition(b" ")[0]
        command, line = b"", requests.line
        for index in range(checked(int(line()[1:]))):
            size = checked(int(line()[1:]))
            if index:
                requests.skip(size + 2)
            else:
                command = requests.read(size + 2)[:-2]
        return command

    def read_reply(self) -> None:
        replies = self.replies
        unasked = replies.peek(1) == b">"
        values = 1
        while values:
            line = replies.line()
            kind = line[:1]
            values -= 1
            if kind in (b"$", b"=", b"!"):
                if (size := int(line[1:])) >= 0:
                    replies.relay(checked(size) + 2)
            elif kind in (b"*", b"~", b">"):
                values += checked(max(int(line[1:]), 0))
            elif kind in (b"%", b"|"):  # Attributes come before the value that they describe.
                values += 2 * checked(int(line[1:])) + (kind == b"|")
            elif not kind or kind not in b"+-:_,#(":
                raise Unreadable("a reply is of no known type")
            if values:
                replies.accept()
        if self._waiting and not unasked:
            self.answer(self._waiting.popleft())

    def refuse(self, call: Call, request: bytes, transient: bool) -> bytes:
        call.refusal = b"-OOM " + REFUSED + b"\r\n"
        # An unknown command dooms an open transaction, as a real refusal would.
        return b"DISCARD\r\n" if call.operation == "EXEC" else b"REFUSED\r\n"
