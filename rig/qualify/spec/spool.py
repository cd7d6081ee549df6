"""Messages in a file, so that no process of a run holds a large input in its memory."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import msgspec

from rig.adapters._input import Message

_BLOCK = 500
_decode = msgspec.msgpack.Decoder(list[Message]).decode


class Spool:
    def __init__(self, path: Path, messages: Iterable[Message]) -> None:
        self._path, self.size = path, 0
        self._edges = array("Q", [0])
        self._last: tuple[int, list[Message]] = -1, []
        remaining = iter(messages)
        with path.open("xb") as file:
            while block := list(islice(remaining, _BLOCK)):
                file.write(msgspec.msgpack.encode(block))
                self._edges.append(file.tell())
                self.size += len(block)

    def between(self, start: int, stop: int) -> Iterator[Message]:
        while start < min(stop, self.size):
            number, place = divmod(start, _BLOCK)
            found = self._block(number)[place : place + stop - start]
            yield from found
            start += len(found)

    def _block(self, number: int) -> list[Message]:
        last = self._last
        if last[0] != number:
            with self._path.open("rb") as file:
                file.seek(self._edges[number])
                last = self._last = (
                    number,
                    _decode(file.read(self._edges[number + 1] - file.tell())),
                )
        return last[1]
