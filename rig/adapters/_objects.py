"""What files and S3 objects share: JSON Lines, and a source over many named objects."""

import json
import zlib
from abc import abstractmethod
from collections.abc import Generator, Iterable, Sequence
from itertools import islice

import msgspec

from rig.adapters._polling import BATCH_RECORDS, InputLost, PollingSource
from rig.connector import Record

type Batches = Generator[tuple[list[Record], int]]
"""Records, each batch with the offset that follows it."""
type Offsets = dict[str, int]


def to_json_lines(records: Sequence[Record]) -> bytes:
    return msgspec.json.Encoder().encode_lines(records)


def from_json_lines(name: str, lines: Iterable[bytes], offset: int) -> Batches:
    """Parse `lines`, which keep their line endings and start at byte `offset` of `name`."""
    remaining = iter(lines)
    while batch := list(islice(remaining, BATCH_RECORDS)):
        records = []
        for line in batch:
            if line.strip():
                records.append(_parse(line, name, offset))
            offset += len(line)
        yield records, offset


def _parse(line: bytes, name: str, offset: int) -> Record:
    try:
        match json.loads(line):
            case {"key": str(key), "value": str() | None as value}:
                return Record(key, value)
    except ValueError as error:
        raise ValueError(f"The line at byte {offset} of {name} is not JSON: {error}") from error
    raise ValueError(
        f'The line at byte {offset} of {name} needs a text "key" and a text or null "value".'
    )


class ObjectSource(PollingSource):
    """Reads objects in order of name. The position holds an offset for each.

    An object that appears late is therefore read even if its name sorts early.
    """

    @abstractmethod
    def sizes(self) -> Offsets:
        """Return the offset at which each object ends."""

    @abstractmethod
    def read(self, name: str, offset: int) -> Batches:
        """Read one object from `offset` on."""

    def connect(self, position: Offsets | None) -> Offsets:
        offsets = {name: offset for name, offset in (position or {}).items() if self._owns(name)}
        self._scan = self._unread(offsets)
        self.resources.callback(lambda: self._scan.close())
        return offsets

    def fetch(self, position: Offsets) -> tuple[list[Record] | None, Offsets]:
        if found := next(self._scan, None):
            return found
        self._scan = self._unread(position)
        return next(self._scan, (None, position))

    def _owns(self, name: str) -> bool:
        return self.context.owns(zlib.crc32(name.encode()))

    def _unread(self, offsets: Offsets) -> Generator[tuple[list[Record], Offsets]]:
        for name, size in sorted(self.sizes().items()):
            start = offsets.get(name, 0)
            if size < start:
                raise InputLost(f"{name} was read up to {start}, but now ends at {size}.")
            if size > start and self._owns(name):
                for records, offset in self.read(name, start):
                    offsets = {**offsets, name: offset}
                    yield records, offsets
