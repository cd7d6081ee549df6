"""An input that is a table, in any store whose driver follows the DB-API."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cached_property
from itertools import groupby
from typing import Any, ClassVar

import msgspec

from rig.adapters._input import ABORTED_INPUT, LATE_COMMITS, Message
from rig.adapters._output import double_quoted
from rig.adapters._queued_input import QueuedInput, Writer
from rig.oracle.rows import raw_fields


class TableInput(QueuedInput):
    """A subclass gives `create` and `open_connection`."""

    features: ClassVar[tuple[str, ...]] = (ABORTED_INPUT, LATE_COMMITS)
    has_rows = True
    parameter: ClassVar[str] = "%s"

    @abstractmethod
    def open_connection(self) -> Any:
        """A connection whose statements wait for its `commit`."""

    def quoted(self, name: str) -> str:
        return double_quoted(name)

    @property
    def table(self) -> str:
        return self.quoted(self.name)

    def insert(self, cursor: Any, columns: str, rows: Sequence[Sequence[object]]) -> None:
        marks = ", ".join([self.parameter] * len(rows[0]))
        target = self.escaped(f"{self.table} ({columns})")
        statement = f"INSERT INTO {target} VALUES ({marks})"
        if len(rows) == 1:
            cursor.execute(statement, rows[0])
        else:
            cursor.executemany(statement, rows)

    def escaped(self, text: str) -> str:
        """For names in a statement with parameters."""
        return text.replace("%", "%%") if "%" in self.parameter else text

    def check(self) -> None:
        """Each field of the input needs a column."""
        self.columns  # noqa: B018

    @cached_property
    def columns(self) -> dict[str, str]:
        """The quoted column for each field of the input."""
        # Here, since every connector loads this module, and few have use for the oracle.
        from rig.oracle import BadInput
        from rig.oracle.equality import folded

        with closing(self.open_connection()) as connection:
            cursor = connection.cursor()
            cursor.execute(f"SELECT * FROM {self.table} LIMIT 0")
            names = [column[0] for column in cursor.description]
        known = {folded(name): name for name in names} | {name: name for name in names}
        columns = {}
        for field in self.feeding.shape.columns:
            if not (column := known.get(field) or known.get(folded(field))):
                has = ", ".join(names)
                raise BadInput(f"The input has a field {field!r}, and {self.name} has only {has}.")
            columns[field] = self.quoted(column)
        return columns

    def connect(self, number: int) -> Writer:
        return _TableWriter(self)


class _TableWriter(Writer):
    def __init__(self, input: TableInput) -> None:
        self._input, self._connection = input, input.open_connection()

    def stage(self, messages: Sequence[Message]) -> None:
        input, cursor = self._input, self._connection.cursor()
        changes = [(message.replaces, _parameters(message.value or b"{}")) for message in messages]
        # A field that a row lacks gets its column's default, so only like rows go together.
        for (is_new, fields), run in groupby(changes, lambda c: (not c[0], tuple(c[1]))):
            if is_new:
                columns = ", ".join(input.columns[field] for field in fields)
                input.insert(cursor, columns, [list(row.values()) for _, row in run])
                continue
            for key, row in run:
                self._replace(cursor, _parameters(msgspec.json.encode(key)), row)

    def commit(self, messages: Sequence[Message]) -> None:
        self._connection.commit()

    def close(self) -> None:
        self._connection.close()

    def _replace(self, cursor: Any, key: Mapping[str, object], row: Mapping[str, object]) -> None:
        input = self._input

        def equalities(fields: Mapping[str, object]) -> list[str]:
            return [
                f"{input.escaped(input.columns[field])} = {input.parameter}" for field in fields
            ]

        table = input.escaped(input.table)
        change = (
            f"UPDATE {table} SET {', '.join(equalities(row))}" if row else f"DELETE FROM {table}"
        )
        where = " AND ".join(equalities(key))
        cursor.execute(f"{change} WHERE {where}", [*row.values(), *key.values()])


def _parameters(line: bytes) -> dict[str, object]:
    """A number, an object or an array goes as its JSON, which the server converts exactly."""
    texts = {name: bytes(raw) for name, raw in raw_fields(line).items()}
    return {
        name: msgspec.json.decode(text) if text[:1] in b'"tfn' else text.decode()
        for name, text in texts.items()
    }
