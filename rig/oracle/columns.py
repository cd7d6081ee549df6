"""Pairs the columns of two sides, and picks a form in which each pair compares exactly."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import duckdb

from rig.oracle.database import literal
from rig.oracle.equality import column_for, folded
from rig.oracle.formats.cells import read_as
from rig.oracle.formats.json_lines import OTHER_FIELDS
from rig.oracle.formats.parquet import exact_json
from rig.oracle.formats.table import Table
from rig.oracle.rows import BadInput
from rig.oracle.tables import Side


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    compared_as: str
    expected: list[str]
    observed: list[str]
    """The SQL that gives the value in each table of each side."""
    kind: str
    """The SQL type of that value, or JSON if it is JSON text."""

    def shown(self, value: str) -> str:
        return f"coalesce({exact_json(value, duckdb.sqltype(self.kind))}, 'null')"


@dataclass(frozen=True, slots=True)
class Pairing:
    keys: list[Column]
    values: list[Column]
    notes: list[str]


def pair(expected: Side, observed: Side, key: Sequence[str], ignore: Sequence[str]) -> Pairing:
    """A column that one side lacks is null there, so a value in it is a difference."""
    tables = [*expected.tables, *observed.tables]
    # Where a header has two names that differ only in case, case counts for them everywhere.
    uses = [Counter(map(folded, table.names)) for table in tables]
    exact = frozenset(name for header in uses for name in header if header[name] > 1)
    for table in tables:
        table.name_columns(exact)
    ours, theirs = _names(expected), _names(observed)
    names = ours | theirs | ours
    keys = {column_for(name, names): name for name in key}
    _require_key(expected, ours, keys)
    # A pipeline that writes rows with no key is at fault. A file is likelier the wrong one.
    if observed.is_file:
        _require_key(observed, theirs, keys)

    ignored = [column_for(name, names) for name in ignore]
    for table in tables:
        for name in ignored:
            table.column(name)  # It must not be among a JSON row's other fields.
    compared = {name: names[name] for name in names if name not in keys and name not in ignored}
    notes = [
        f"Only {side.label} has a column {own[name]!r}."
        for side, own, other in ((expected, ours, theirs), (observed, theirs, ours))
        for name in own
        if name in compared and other and name not in other
    ]
    if any(OTHER_FIELDS in table.columns for table in tables):
        compared[OTHER_FIELDS] = OTHER_FIELDS
    return Pairing(
        [_column(*named, expected, observed) for named in keys.items()],
        [_column(*named, expected, observed) for named in compared.items()],
        notes,
    )


def _names(side: Side) -> dict[str, str]:
    """How each column is written, by the name under which it is compared."""
    names: dict[str, str] = {}
    for table in side.tables:
        names |= {name: table.names[index] for name, index in table.columns.items()}
        names |= {folded(name): name for name in table.partition}
    names.pop(OTHER_FIELDS, None)
    return names


def _require_key(side: Side, names: dict[str, str], keys: dict[str, str]) -> None:
    for name, written in keys.items():
        if names and name not in names:
            raise BadInput(
                f"{side.label} has no column {written!r}. "
                f"Its columns are: {', '.join(names.values())[:500]}."
            )


def _column(name: str, written: str, expected: Side, observed: Side) -> Column:
    tables = [*expected.tables, *observed.tables]
    in_path = {
        table: "NULL::VARCHAR" if value is None else literal(value)
        for table in tables
        for folder, value in table.partition.items()
        if folded(folder) == name and name not in table.columns
    }
    places = {
        table: index
        for table in tables
        if table not in in_path and (index := table.column(name)) is not None
    }
    kinds = {table.kind(index) for table, index in places.items()}
    native = [table.is_native(index) for table, index in places.items()]
    is_native = len(kinds) == 1 and sum(native) == len(tables)
    is_json = not in_path and all(table.typed for table in places)

    def value(table: Table) -> str:
        if table not in places:
            return read_as(kinds, in_path[table], False) if table in in_path else "NULL::VARCHAR"
        index = places[table]
        if is_native:
            return f"c{index}"
        return read_as(kinds, table.as_json(index) if is_json else table.as_text(index), is_json)

    kind = str(*kinds) if is_native else "JSON" if is_json else "VARCHAR"
    return Column(
        written, name, [*map(value, expected.tables)], [*map(value, observed.tables)], kind
    )
