"""What an outsider sees in Postgres."""

from collections.abc import Iterator
from itertools import starmap

import psycopg
from psycopg import errors, sql

from rig.connector import Record


def stream_table(url: str, table: str) -> Iterator[Record]:
    """Yield every committed row. A table that no sink has created yet has none."""
    query = sql.SQL("SELECT key, value FROM {}").format(sql.Identifier(table))
    with psycopg.connect(url) as connection, connection.cursor("rows") as cursor:
        try:
            cursor.execute(query)
        except errors.UndefinedTable:
            return
        while rows := cursor.fetchmany(20_000):
            yield from starmap(Record, rows)


def read_table(url: str, table: str) -> list[Record]:
    return list(stream_table(url, table))


def read_upserts(url: str, table: str) -> list[Record]:
    """Return the rows of the keys that have not been deleted."""
    return [record for record in read_table(url, table) if record.value is not None]
