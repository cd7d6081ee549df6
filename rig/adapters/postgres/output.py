"""A pipeline's output in Postgres: a table."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import psycopg
from psycopg.rows import dict_row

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


class Output(BaseOutput):
    has_table = True
    _connection: "psycopg.Connection[Any] | None" = None

    def create(self) -> None:
        self._connected().execute(f"CREATE TABLE output ({self.shape.ddl(_TYPES, double_quoted)})")

    def read(self) -> Sequence[Row]:
        connection = self._connected()
        try:
            if float in self.shape.columns.values():  # As JSON, the server would spell 1.0 as 1.
                return connection.cursor(row_factory=dict_row).execute("TABLE output").fetchall()
            rows = connection.execute("SELECT row_to_json(output.*)::text FROM output")
        except psycopg.errors.UndefinedTable:
            return []
        return [row.encode() for (row,) in rows.fetchall()]

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _connected(self) -> "psycopg.Connection[Any]":
        if not self._connection or self._connection.closed:
            self._connection = connect(self.namespace.direct_url)
            self._connection.execute(f"SET lock_timeout = '{READ_SECONDS}s'")
        return self._connection
