"""The user's own input file, read as the oracle reads files."""

import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from rig.oracle import BadInput, Row
from rig.oracle.tables import match
from rig.qualify.feeder import Message
from rig.qualify.job import Job

_PARTITIONS = 4


class FileJob(Job):
    """The expected output is `answer`, which fault-free runs of the pipeline must fill in."""

    size: int

    def __init__(
        self, path: str | os.PathLike[str], key: Sequence[str], partition_by: str | None
    ) -> None:
        self.name, self.key = os.fspath(path), key
        self.answer: list[bytes] = []
        self.partitions = _PARTITIONS if partition_by else 1
        lines = _read(self.name, [partition_by] if partition_by else key)
        self.size = len(lines)
        if self.size < 3:
            raise BadInput(f"{self.name} has {self.size} rows. Faults need at least 3 to aim at.")
        kinds: dict[str, set[type]] = {}
        for line in lines:
            for name, value in msgspec.json.decode(line).items():
                kinds.setdefault(name, set()).add(type(value))
        self.columns = {name: _column_type(found) for name, found in kinds.items()}
        self.key = [match(name, list(kinds)) or name for name in key]
        self._messages = [Message(line, None, 0) for line in lines]
        if partition_by:
            if not (column := match(partition_by, list(kinds))):
                raise BadInput(f"{self.name} has no column {partition_by!r} to partition by.")
            self._messages = [_keyed(line, column) for line in lines]

    def messages(self, start: int, stop: int) -> Iterable[Message]:
        return self._messages[start:stop]

    def closing(self, count: int) -> Iterable[Message]:
        return self._messages[count:]

    def aborted(self, count: int) -> Iterable[Message]:
        return self._messages[:20]

    def expected(self, count: int, closed: bool) -> Iterable[Row]:
        return self.answer


def _column_type(found: set[type]) -> type:
    found = found - {type(None)}
    if found in ({int}, {bool}):
        return found.pop()
    return float if found and found <= {int, float} else str


def _keyed(line: bytes, column: str) -> Message:
    key = str(msgspec.json.decode(line).get(column))
    return Message(line, key, zlib.crc32(key.encode()) % _PARTITIONS)


def _read(path: str, named: Sequence[str]) -> list[bytes]:
    """Each row as a JSON object. A line of JSON Lines stays just as it is."""
    from rig.oracle.classify import reading
    from rig.oracle.database import scratch_database
    from rig.oracle.tables import JsonLines, open_table

    with scratch_database() as database, reading(path):
        database.query("SET preserve_insertion_order = true")
        table = open_table(database, path, "input", named)
        if isinstance(table, JsonLines):
            [(flagged,)] = database.query(f"SELECT count(*) FROM {table.source()} WHERE broken")
            text = table.path.read_bytes().removeprefix(b"\xef\xbb\xbf")
            lines = list(filter(None, map(bytes.strip, text.split(b"\n"))))
        else:
            values = ", ".join(map(table.as_json, range(len(table.names))))
            rows = database.query(f"SELECT {values} FROM {table.source()}")
            flagged, lines = 0, list(_objects(table.names, rows))
        broken, examples = table.unparseable(flagged)
    if broken:
        raise BadInput(f"Cannot read {path}: {''.join(examples[:1]) or 'a line is not JSON'}")
    return lines


def _objects(names: Sequence[str], rows: list[tuple[Any, ...]]) -> Iterator[bytes]:
    for row in rows:
        # JSON has no way to spell a number that is not finite.
        values = (None if v in (None, "nan", "inf", "-inf") else msgspec.Raw(v) for v in row)
        yield msgspec.json.encode(dict(zip(names, values, strict=True)))
