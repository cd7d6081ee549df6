"""What an outsider sees in Postgres."""

import psycopg
from psycopg import errors, sql

from rig.connector import Record


def read_table(url: str, table: str) -> list[Record]:
    """Return every committed row. A table that no sink has created yet has none."""
    query = sql.SQL("SELECT key, value FROM {}").format(sql.Identifier(table))
    with psycopg.connect(url, autocommit=True) as connection:
        try:
            return [Record(*row) for row in connection.execute(query).fetchall()]
        except errors.UndefinedTable:
            return []


def read_upserts(url: str, table: str) -> list[Record]:
    """Return the rows of the keys that have not been deleted."""
    return [record for record in read_table(url, table) if record.value is not None]
