"""Tells which Redis keys a stream of commands may have made. Redis itself keeps no such record."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

_RUNS_A_SCRIPT = ("eval", "evalsha", "fcall")
_HOLDS_A_SCRIPT = ("eval", "script", "function")
_FIRST_WORD = re.compile(rb"[A-Za-z_{][\w{}.-]*")
_QUOTED_WORD = re.compile(rb"""["'](%b)""" % _FIRST_WORD.pattern)
_NAME = re.compile(rb"[\w{}.:/-]{1,200}")


class Writes:
    """A script can build a key's name, so there a key counts if its first word was given to it."""

    def __init__(self, commands: Mapping[str, Mapping[str, Any]]) -> None:
        """`commands` is the server's own answer to COMMAND."""
        self._commands = commands
        self._keys: set[bytes] = set()
        self._first_words: set[bytes] = set()

    def note(self, command: Sequence[bytes]) -> None:
        name = command[0].decode(errors="replace").lower()
        about = self._commands.get(name)
        if not about or "readonly" in about["flags"] or name in ("auth", "hello"):
            return
        if name in _HOLDS_A_SCRIPT:
            source = command[1:2] if name == "eval" else command[-1:]
            self._first_words.update(_QUOTED_WORD.findall(b"".join(source)))
        if name in _RUNS_A_SCRIPT:
            count = int(command[2]) if command[2:] and command[2].isdigit() else 0
            self._keys.update(command[3 : 3 + count])
            words = (_FIRST_WORD.match(text) for text in command[3:] if _NAME.fullmatch(text))
            self._first_words.update(word[0] for word in words if word)
        elif "movablekeys" in about["flags"] or name == "xgroup":
            self._keys.update(command[1:])
        elif first := about["first_key_pos"]:
            last = about["last_key_pos"] % len(command)
            self._keys.update(command[first : last + 1 : about["step_count"]])

    def __contains__(self, key: bytes) -> bool:
        word = _FIRST_WORD.match(key)
        return key in self._keys or (word is not None and word[0] in self._first_words)
