"""A pipeline's output in Postgres: a table."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import msgspec
import psycopg

from rig.adapters._output import READ_SECONDS, BaseOutput, double_quoted
from rig.oracle import Row
from rig.servers.recipes.postgres import connect

_TYPES = {
    int: "bigint",
    float: "double precision",
    Decimal: "numeric",
    bool: "boolean",
    str: "text",
}
_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Output(BaseOutput):
    has_table = True
    _connection: "psycopg.Connection[Any] | None" = None

    def create(self) -> None:
        self._connected().execute(f"CREATE TABLE output ({self.shape.ddl(_TYPES, double_quoted)})")

    def read(self) -> Sequence[Row]:
        # As JSON, the result keeps its one column through ALTER TABLE, and numbers their digits.
        try:
            rows = self._connected().execute("SELECT row_to_json(output.*)::text FROM output")
        except psycopg.errors.UndefinedTable:
            return []
        lines = [row.encode() for (row,) in rows.fetchall()]
        floats = [name for name, kind in self.shape.columns.items() if kind is float]
        return [_with_floats(line, floats) for line in lines] if floats else lines

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _connected(self) -> "psycopg.Connection[Any]":
        if not self._connection or self._connection.closed:
            self._connection = connect(self.namespace.direct_url)
            self._connection.execute(f"SET lock_timeout = '{READ_SECONDS}s'")
            self._connection.execute("SET extra_float_digits = 3")  # Below 1, it rounds floats.
        return self._connection


def _with_floats(line: bytes, names: Sequence[str]) -> Row:
    """The server spells the float 1.0 as 1. A value that no float holds stays as it is."""
    row = _fields(line)
    for name in names:
        digits = bytes(row.get(name, b"null")).decode()
        if digits[-1].isdigit() and Decimal(spelt := repr(float(digits))) == Decimal(digits):
            row[name] = msgspec.Raw(spelt)
    return row
