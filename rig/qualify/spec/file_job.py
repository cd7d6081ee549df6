"""The user's own input file, read as the oracle reads files."""

import os
import zlib
from collections.abc import Iterable, Sequence

import msgspec

from rig.adapters._input import Message
from rig.oracle import BadInput, Row
from rig.oracle.messages import column_types, read_messages
from rig.oracle.tables import match
from rig.qualify.spec.job import Job

_PARTITIONS = 4
_SAMPLED_ROWS = 10_000


class FileJob(Job):
    """The expected output is `answer`, which fault-free runs of the pipeline must fill in."""

    size: int

    def __init__(
        self, path: str | os.PathLike[str], key: Sequence[str], partition_by: str | None
    ) -> None:
        self.name, self.key = os.fspath(path), key
        self.partitions = _PARTITIONS if partition_by else 1
        lines = read_messages(self.name, [partition_by] if partition_by else key)
        self.size = len(lines)
        if self.size < 3:
            raise BadInput(f"{self.name} has {self.size} rows. Faults need at least 3 to aim at.")
        self.columns = column_types(lines)
        self.key = [match(name, list(self.columns)) or name for name in key]
        sample = (msgspec.json.decode(line).values() for line in lines[:_SAMPLED_ROWS])
        self.values = {value for row in sample for value in row if isinstance(value, str)}
        self._messages = [Message(line, None, 0) for line in lines]
        if partition_by:
            if not (column := match(partition_by, list(self.columns))):
                raise BadInput(f"{self.name} has no column {partition_by!r} to partition by.")
            self._messages = [_keyed(line, column) for line in lines]

    def messages(self, start: int, stop: int) -> Iterable[Message]:
        return self._messages[start:stop]

    def closing(self, count: int) -> Iterable[Message]:
        return self._messages[count:]

    def aborted(self, count: int) -> Iterable[Message]:
        return self._messages[max(0, count - 20) : count]

    def expected(self, count: int, closed: bool) -> Iterable[Row]:
        return self.answer


def _keyed(line: bytes, column: str) -> Message:
    key = str(msgspec.json.decode(line).get(column))
    return Message(line, key, zlib.crc32(key.encode()) % _PARTITIONS)
