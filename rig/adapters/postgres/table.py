"""A connection, and the one table that its statements are about."""

from typing import Any

import psycopg
from psycopg import sql


class Table:
    """Statements write `{table}` for the table's name, and `{other}` for a value of that name.

    The connection is in autocommit, so a dead client leaves no transaction holding locks.
    """

    def __init__(self, url: str, name: str) -> None:
        self.connection = psycopg.connect(url, autocommit=True)
        self._name = name

    def compose(self, statement: str, **values: object) -> sql.Composed:
        return sql.SQL(statement).format(table=sql.Identifier(self._name), **values)

    def execute(self, statement: str, **values: object) -> psycopg.Cursor[Any]:
        return self.connection.execute(self.compose(statement, **values), prepare=False)

    def value(self, query: str, **values: object) -> Any:
        """Return the first column of the first row, or None if there is no row."""
        row = self.execute(query, **values).fetchone()
        return row[0] if row else None

    def exclusively(self, statements: str, **values: object) -> None:
        """Run `statements` as one request and one transaction, taking turns with other callers."""
        lock = "SELECT pg_advisory_xact_lock(hashtext({lock}));"
        self.execute(lock + statements, lock=f"rig {self._name}", **values)

    def create(self, columns: str) -> None:
        # IF NOT EXISTS alone fails when two subtasks race.
        self.exclusively(f"CREATE TABLE IF NOT EXISTS {{table}} ({columns})")

    def close(self) -> None:
        self.connection.close()
