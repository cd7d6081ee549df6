"""The user's own input file, read as the oracle reads files."""

import codecs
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
            return list(_json_lines(table.path.read_bytes(), path))
        values = ", ".join(map(table.as_json, range(len(table.names))))
        rows = database.query(f"SELECT {values} FROM {table.source()}")
        broken, examples = table.unparseable(0)
    if broken:
        raise BadInput(f"Cannot read {path}: {examples[0]}")
    return list(_objects(table.names, rows))


def _json_lines(text: bytes, path: str) -> Iterator[bytes]:
    """Stricter than the oracle, as a pipeline's parser may be."""
    decode = msgspec.json.Decoder(dict[str, Any]).decode
    for number, line in enumerate(text.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        if line := line.strip():
            try:
                decode(line)
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                raise BadInput(f"Cannot read {path}: line {number}: {error}") from error
            yield line


def _objects(names: Sequence[str], rows: list[tuple[Any, ...]]) -> Iterator[bytes]:
    # A separator at the end of each line makes a column with neither a name nor a value.
    kept = [
        (place, name)
        for place, name in enumerate(names)
        if name != f"(column {place + 1})" or any(row[place] for row in rows)
    ]
    for row in rows:
        yield msgspec.json.encode({name: _as_json(row[place]) for place, name in kept})


def _as_json(value: str | None) -> msgspec.Raw | None:
    """JSON has no way to spell a number that is not finite."""
    return None if value is None or value.lstrip("-") in ("nan", "inf") else msgspec.Raw(value)
