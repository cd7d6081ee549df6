"""What an outsider sees in Cassandra."""

from cassandra import ConsistencyLevel
from cassandra.metadata import protect_name
from cassandra.query import SimpleStatement

from rig.connector import Record
from rig.servers.recipes.cassandra import connect


def read_table(url: str, table: str) -> list[Record]:
    """Return every row. A table that no sink has created yet has none."""
    session = connect(url)
    with session.cluster:
        exists = "SELECT * FROM system_schema.tables WHERE keyspace_name = %s AND table_name = %s"
        if not session.execute(exists, (session.keyspace, table)).one():
            return []
        query = f"SELECT key, value FROM {protect_name(table)}"
        rows = session.execute(SimpleStatement(query, consistency_level=ConsistencyLevel.QUORUM))
        return [Record(*row) for row in rows]
