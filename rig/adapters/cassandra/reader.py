"""What an outsider sees in Cassandra."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cassandra import ConsistencyLevel
from cassandra.metadata import protect_name
from cassandra.query import SimpleStatement

from rig.connector import Record
from rig.servers.recipes.cassandra import connect


@contextmanager
def reading(url: str, table: str) -> Iterator[Callable[[], list[Record]]]:
    """Give `read_table` as a function that stays connected."""

    def read() -> list[Record]:
        exists = "SELECT * FROM system_schema.tables WHERE keyspace_name = %s AND table_name = %s"
        if not session.execute(exists, (session.keyspace, table)).one():
            return []
        query = f"SELECT key, value FROM {protect_name(table)}"
        rows = session.execute(SimpleStatement(query, consistency_level=ConsistencyLevel.QUORUM))
        return [Record(*row) for row in rows]

    session = connect(url)
    with session.cluster:
        yield read


def read_table(url: str, table: str) -> list[Record]:
    """Return every row. A table that no sink has created yet has none."""
    with reading(url, table) as read:
        return read()
