"""Redis, in RESP2 and RESP3. A request is a command."""

import hashlib
import re
from collections import deque
from functools import lru_cache

from rig.faults.wire.conversation import REFUSED, Call, Conversation
from rig.faults.wire.dialects import _redis_commands as commands
from rig.faults.wire.folding import ANYTHING
from rig.faults.wire.request import Role
from rig.faults.wire.stream import Unreadable, checked

_SIZE = re.compile(rb"\$(\d{1,9})\r\n")
_MAX_SCRIPTS = 32
"""A client with more than this pastes values into its scripts, and the rest share one name."""


@lru_cache(maxsize=512)
def _name(command: bytes) -> str:
    name = command.decode().upper().replace(".", "_").replace("-", "_")
    if not name.isidentifier() or len(name) > 40:
        raise Unreadable("a command has no name")
    return name


class Dialect(Conversation):
    def begin(self) -> None:
        self._waiting: deque[Call] = deque()
        self._queued: list[Call] | None = None
        """The writes since MULTI, or None outside a transaction."""
        self._subscribed = False
        self._scripts: set[str] = self.shared.memory.setdefault("scripts", set())
        fold = self.shared.fold
        self._pattern = lru_cache(1024)(lambda key: fold.key(key.decode(errors="replace")))

    def read_request(self) -> Call | None:
        if not (words := self._read_command()):
            return None
        name = _name(words[0])
        if name in commands.SUBSCRIBING:
            self._subscribed = True
        if self._subscribed:
            if name in commands.QUIET or name.endswith(("SUBSCRIBE", "MONITOR")):
                return Call(name, Role.BACKGROUND, answered=True)
            raise Unreadable("commands share a connection with a subscription")
        call = self._execute() if name == "EXEC" else self._command(name, words[1:])
        if name in ("MULTI", "EXEC", "DISCARD", "RESET"):
            self._queued = [] if name == "MULTI" else None
        self._waiting.append(call)
        return call

    def _command(self, name: str, arguments: list[bytes]) -> Call:
        if name in commands.QUIET:
            return Call(name, Role.BACKGROUND)
        call = Call(name, Role.COMMIT, refusable=name not in commands.NEVER_REFUSED)
        call.blocks = name in commands.BLOCKING
        call.note = name in commands.NEED_MEMORY
        call.touches = touches = set(map(self._pattern, commands.keys_of(name, arguments)))
        if name in commands.SCRIPTED and arguments:
            touches.add(self._script(name, arguments[0]))
        if name in commands.READS:
            call.role = Role.READ
        elif self._queued is not None:
            call.role = Role.WRITE
            self._queued.append(call)
        return call

    def _execute(self) -> Call:
        writes = self._queued or []
        call = Call("EXEC", Role.COMMIT if writes else Role.READ, refusable=True)
        call.note = any(write.note for write in writes)
        call.touches = {name for write in writes for name in write.touches}
        return call

    def _script(self, name: str, script: bytes) -> str:
        if name.startswith("FCALL"):
            return self.shared.fold.name(script.decode(errors="replace"))
        if name.startswith("EVALSHA"):
            digest = script.decode(errors="replace").lower()
        else:
            digest = hashlib.sha1(script, usedforsecurity=False).hexdigest()
        if len(digest) == 40 and digest.isalnum() and len(self._scripts) < _MAX_SCRIPTS:
            self._scripts.add(digest)
        return f"script-{digest[:8] if digest in self._scripts else ANYTHING}"

    def _read_command(self) -> list[bytes]:
        requests = self.requests
        first = requests.peek(1)
        if first != b"*":
            if not (first.isalpha() or first.isspace()):
                raise Unreadable("a command is neither an array nor a line")
            return requests.line().split()
        words: list[bytes] = []
        count = checked(int(requests.line()[1:]))
        while len(words) < count:
            # Most words have arrived whole, and slicing them out is faster than reading them.
            data, at = requests.data, requests.at
            if size := _SIZE.match(data, at):
                start = size.end()
                if (end := start + int(size[1])) + 2 <= len(data):
                    words.append(data[start:end])
                    requests.at = end + 2
                    continue
            words.append(requests.read(checked(int(requests.line()[1:]))))
            requests.skip(2)
        return words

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
        # What a full server would still run is refused as by one that is busy with a script.
        needs_memory = call.note
        error = (b"OOM " if needs_memory else b"BUSY ") + REFUSED + b"\r\n"
        if call.operation == "EXEC":
            call.refusal = b"-EXECABORT Transaction discarded because of: " + error
            return b"DISCARD\r\n"
        call.refusal = b"-" + error
        return b"REFUSED\r\n"  # An unknown command dooms a transaction, as a real refusal does.
