"""A pipeline's input in Postgres: a table, which it may poll, empty or follow through the log."""

from collections.abc import Sequence
from typing import Any

from rig.adapters._output import qualified
from rig.adapters._table_input import TableInput
from rig.adapters.postgres.output import create_table
from rig.servers.recipes.postgres import connect

_LEAST_COPIED = 4


class Input(TableInput):
    read_through = ("wal", "pg_logical_slot_get_changes", "pg_logical_slot_get_binary_changes")

    @property
    def table(self) -> str:
        return qualified(self.name)

    def create(self) -> None:
        with connect(self.namespace.direct_url) as connection:
            create_table(connection, self.name, self.feeding.shape)

    def open_connection(self) -> Any:
        connection = connect(self.namespace.direct_url)
        connection.autocommit = False
        connection.prepare_threshold = None  # The pipeline may alter the table.
        return connection

    def insert(self, cursor: Any, columns: str, rows: Sequence[Sequence[object]]) -> None:
        if len(rows) < _LEAST_COPIED:
            for row in rows:  # With more, psycopg would print a line whenever a server is killed.
                super().insert(cursor, columns, [row])
            return
        # The rows of a COPY share one position in the log, which has misled its readers.
        with cursor.copy(f"COPY {self.table} ({columns}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
