"""A connection that refuses to shorten a value, and holds no lock between statements."""

from collections.abc import Sequence
from typing import Any

from rig.servers.recipes.mysql import connect


def identifier(name: str) -> str:
    """Quote a name for a statement of `Session`, in which a bare % would be a placeholder."""
    return "`" + name.replace("`", "``").replace("%", "%%") + "`"


class Session:
    def __init__(self, url: str) -> None:
        # Replies stay bytes, because another program's XA id need not be text.
        self.connection: Any = connect(
            url, autocommit=True, sql_mode="STRICT_ALL_TABLES", use_unicode=False
        )

    def execute(self, statement: str, *values: object) -> Sequence[Any]:
        with self.connection.cursor() as cursor:
            cursor.execute(statement, values)
            return list(cursor.fetchall())

    def insert(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        """Send many rows in each request."""
        with self.connection.cursor() as cursor:
            cursor.executemany(statement, rows)

    def create(self, table: str, columns: str) -> None:
        self.execute(
            f"CREATE TABLE IF NOT EXISTS {table} ({columns}) ENGINE InnoDB CHARSET utf8mb4"
        )

    def close(self) -> None:
        self.connection.close()
