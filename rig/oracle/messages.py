"""A user's input as messages, and the columns of a table that can hold them."""

import codecs
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import msgspec

from rig.oracle.files import Part, decompressed, find_parts
from rig.oracle.rows import BadInput, raw_fields

if TYPE_CHECKING:  # The formats load DuckDB, which is slow to import.
    from rig.oracle.formats.table import Table

MAX_ROWS = 5_000_000
MAX_BYTES = 1_000_000_000
"""Each trial feeds all of the input, and the run's folder keeps the output of each."""

_NO_OBJECT = (ValueError, ArithmeticError, RecursionError)
_decode = msgspec.json.Decoder(dict[str, Any], float_hook=Decimal).decode


def as_row(line: bytes) -> dict[str, Any] | None:
    try:
        return _decode(line)
    except _NO_OBJECT:
        return None


class ColumnTypes:
    """Finds for each field the first of bool, int, Decimal, float and str that holds it exactly."""

    def __init__(self) -> None:
        self._fitting: dict[str, tuple[type, ...] | None] = {}

    def add(self, row: Mapping[str, Any]) -> None:
        for name, value in row.items():
            so_far = self._fitting.setdefault(name, None)
            if value is None or so_far == ():
                continue
            if (types := _types_that_hold(value)) != so_far:
                self._fitting[name] = tuple(kind for kind in so_far or types if kind in types)

    @property
    def found(self) -> dict[str, type]:
        return {name: types[0] if types else str for name, types in self._fitting.items()}


def column_types(lines: Iterable[bytes]) -> dict[str, type]:
    types = ColumnTypes()
    for row in filter(None, map(as_row, lines)):
        types.add(row)
    return types.found


def _types_that_hold(value: object) -> tuple[type, ...]:
    if isinstance(value, bool):
        return (bool,)
    if not isinstance(value, int | Decimal):
        return ()
    if isinstance(value, int) and abs(value) <= 2**53:
        return int, Decimal, float
    number = Decimal(value)
    holds = {
        int: isinstance(value, int) and -(2**63) <= value < 2**63,
        # The narrowest decimal column is MySQL's, with 35 digits before the point and 30 after.
        Decimal: number.adjusted() < 35 and int(number.as_tuple().exponent) >= -30,
        float: Decimal(repr(float(number))) == number,
    }
    return tuple(kind for kind in holds if holds[kind])


def read_messages(
    path: str | os.PathLike[str], named: Sequence[str], strict: bool = True
) -> Iterator[bytes]:
    """Each row of a file, folder or pattern as a JSON object, in order.

    A line of JSON Lines stays just as it is and, unless `strict`, need not be an object. `named`
    are columns that help to find a CSV header.
    """
    from rig.oracle.database import reading, scratch_database
    from rig.oracle.tables import open_table

    label, parts = os.fspath(path), find_parts(path)
    _refuse_large_files(parts, label)
    count = size = 0
    with scratch_database() as database, reading(label):
        database.query("SET preserve_insertion_order = true")
        for number, part in enumerate(parts):
            table = open_table(database, part.path, f"input_{number}", named)
            for message in _messages(table, part, strict):
                count, size = count + 1, size + len(message)
                if size > MAX_BYTES or count > MAX_ROWS:
                    raise _too_large(label)
                yield message


def _refuse_large_files(parts: list[Part], label: str) -> None:
    """Refuse before anything is parsed, and before a compressed file can fill the disk."""
    size = 0
    for part in parts:
        with part.path.open("rb") as file:
            for chunk in decompressed(file, str(part.path)):
                size += len(chunk)
                if size > MAX_BYTES:
                    raise _too_large(label)


def _too_large(label: str) -> BadInput:
    return BadInput(
        f"{label} is over the limit for an input, which is {MAX_ROWS:,} rows or "
        f"{MAX_BYTES // 10**6} MB of JSON. Every trial feeds all of it, so give a sample."
    )


def _messages(table: Table, part: Part, strict: bool) -> Iterator[bytes]:
    from rig.oracle.formats.json_lines import JsonLines

    lines = _json_lines(table, strict) if isinstance(table, JsonLines) else _objects(table)
    if not part.partition:
        return lines
    return (msgspec.json.encode(part.partition | raw_fields(line)) for line in lines)


def _json_lines(table: Table, strict: bool) -> Iterator[bytes]:
    """Stricter than the oracle, as a pipeline's parser may be."""
    [(path, label)] = table.files.items()
    with path.open("rb") as file:
        lines = (line for piece in file for line in piece.splitlines())
        for number, line in enumerate(lines, 1):
            if not (line := line.removeprefix(codecs.BOM_UTF8).strip()):
                continue
            try:
                if strict:
                    _decode(line)
            except _NO_OBJECT as error:
                raise BadInput(f"Cannot read {label}: line {number}: {error}") from error
            yield line


def _objects(table: Table) -> Iterator[bytes]:
    [label] = table.files.values()
    database, source = table.database, table.source()
    # A separator at the end of each line makes a column with neither a name nor a value.
    kept = {
        name: table.as_message(place)
        for place, name in enumerate(table.names)
        if name != f"(column {place + 1})"
        or database.query(f"SELECT 1 FROM {source} WHERE c{place} IS NOT NULL LIMIT 1")
    }
    values = ", ".join(f"coalesce({value}, 'null')" for value in kept.values())
    for row in database.stream(f"SELECT {values} FROM {source}"):
        yield msgspec.json.encode(dict(zip(kept, map(msgspec.Raw, row), strict=True)))
    broken, examples = table.unparseable(0)
    if broken:
        raise BadInput(f"Cannot read {label}: {examples[0]}")
