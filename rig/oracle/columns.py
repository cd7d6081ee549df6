"""Pairs the columns of two tables, and picks a form in which each pair compares exactly."""

from collections.abc import Sequence
from dataclasses import dataclass

from rig.oracle.rows import BadInput
from rig.oracle.tables import OTHER_FIELDS, Table, match


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    expected: str
    observed: str
    """The SQL that gives the value on each side."""
    is_json: bool
    """Whether that value is JSON text already."""

    def shown(self, value: str) -> str:
        return f"coalesce({value if self.is_json else f'to_json({value})::VARCHAR'}, 'null')"


@dataclass(frozen=True, slots=True)
class Pairing:
    keys: list[Column]
    values: list[Column]
    notes: list[str]


def pair(expected: Table, observed: Table, key: Sequence[str], ignore: Sequence[str]) -> Pairing:
    """A column that one side lacks is null there, so a value in it is a difference."""
    ours, theirs = list(expected.names), list(observed.names)
    for name in ignore:
        if match(name, key):
            raise BadInput(f"{name!r} is a key column, so it cannot be ignored.")
        expected.column(name), observed.column(name)

    left = {match(name, ours) for name in (*key, *ignore)}
    shared = [name for name in ours if name not in left]
    right = {match(name, theirs) for name in (*key, *ignore, *shared)}
    extra = [name for name in theirs if name not in right]
    notes = [
        f"Only {table.label} has a column {name!r}."
        for table, other, names in ((expected, theirs, shared), (observed, ours, extra))
        for name in names
        if name != OTHER_FIELDS and other != [OTHER_FIELDS] and not match(name, other)
    ]
    values = [
        *(_column(name, expected, observed) for name in shared),
        *(_column(name, expected, observed, absent=bool(match(name, ours))) for name in extra),
    ]
    values.sort(key=lambda column: column.name == OTHER_FIELDS)
    return Pairing([_column(name, expected, observed) for name in key], values, notes)


def _column(name: str, expected: Table, observed: Table, absent: bool = False) -> Column:
    left, right = None if absent else expected.column(name), observed.column(name)
    if left is not None and right is not None:
        native = expected.native_type(left)
        if native and native == observed.native_type(right):
            return Column(name, f"c{left}", f"c{right}", is_json=False)
    typed = expected.typed and observed.typed

    def value(table: Table, index: int | None) -> str:
        if index is None:
            return "NULL::VARCHAR"
        return table.as_json(index) if typed else table.as_text(index)

    return Column(name, value(expected, left), value(observed, right), is_json=typed)
