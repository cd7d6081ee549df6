"""A user's input as messages, and the columns of a table that can hold them."""

import codecs
import os
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import msgspec

from rig.oracle.rows import BadInput

_decode = msgspec.json.Decoder(dict[str, Any], float_hook=Decimal).decode


def column_types(lines: Iterable[bytes]) -> dict[str, type]:
    """For each field, the first of bool, int, Decimal, float and str that holds it exactly."""
    fitting: dict[str, tuple[type, ...] | None] = {}
    for line in lines:
        for name, value in _decode(line).items():
            so_far = fitting.setdefault(name, None)
            if value is None or so_far == ():
                continue
            if (types := _types_that_hold(value)) != so_far:
                fitting[name] = tuple(kind for kind in so_far or types if kind in types)
    return {name: types[0] if types else str for name, types in fitting.items()}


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


def read_messages(path: str | os.PathLike[str], named: Sequence[str]) -> list[bytes]:
    """Each row as a JSON object. A line of JSON Lines stays just as it is."""
    from rig.oracle.classify import reading
    from rig.oracle.database import scratch_database
    from rig.oracle.tables import JsonLines, open_table

    path = os.fspath(path)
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
