"""A pipeline's input in SQLite: a table."""

import sqlite3
from contextlib import closing

from rig.adapters import TableInput, double_quoted
from rig_sqlite.output import TYPES


class Input(TableInput):
    features = ("aborted-input",)  # With one writer at a time, no commit can be late.
    parameter = "?"

    def create(self) -> None:
        columns = self.feeding.shape.ddl(TYPES, double_quoted)
        with closing(self.open_connection()) as database:
            database.execute(f"CREATE TABLE IF NOT EXISTS {self.table} ({columns})")

    def open_connection(self) -> sqlite3.Connection:
        return sqlite3.connect(self.namespace.direct_url, timeout=30)
