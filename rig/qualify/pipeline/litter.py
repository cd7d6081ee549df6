"""Mixes into an input the messages that must leave no trace in the output."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator

from rig.adapters._input import POISON, REPEATED_INPUT, TOMBSTONES, Message

LITTER = (POISON, REPEATED_INPUT, TOMBSTONES)
_REPEAT_EVERY, _TOMBSTONE_EVERY, _POISON_EVERY = 7, 19, 23
_POISONS = (b'{"id": 1, "acc', b"\xff\xfe not text", b"", b"null")


class Litter:
    def __init__(self, extras: Collection[str]) -> None:
        self._extras, self._count = extras, 0
        self._recent: deque[Message] = deque(maxlen=_REPEAT_EVERY)

    @property
    def sent(self) -> Collection[str]:
        """Each kind is first due after the first message."""
        return self._extras if self._count else ()

    def among(self, messages: Iterable[Message]) -> Iterable[Message]:
        return self._mixed(messages) if self._extras else messages

    def _mixed(self, messages: Iterable[Message]) -> Iterator[Message]:
        for message in messages:
            yield message
            self._count += 1
            self._recent.append(message)
            # A key that no real message has, since a real one's tombstone would mean something.
            stranger = message._replace(key=f"unknown-{self._count}")
            if self._is_due(REPEATED_INPUT, _REPEAT_EVERY):
                yield self._recent[0]
            if self._is_due(TOMBSTONES, _TOMBSTONE_EVERY):
                yield stranger._replace(value=None)
            if self._is_due(POISON, _POISON_EVERY):
                yield stranger._replace(value=_POISONS[self._count % len(_POISONS)])

    def _is_due(self, extra: str, every: int) -> bool:
        return extra in self._extras and self._count % every == 1
