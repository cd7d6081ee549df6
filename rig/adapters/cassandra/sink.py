"""Output to a Cassandra table, in the keyspace that the URL names."""

from cassandra import ConsistencyLevel
from cassandra.concurrent import execute_concurrent_with_args
from cassandra.metadata import protect_name

from rig.adapters._upsert import VersionedSink, upsert_claim
from rig.servers.recipes.cassandra import connect


class CassandraUpsertSink(VersionedSink):
    """Keeps one row for each key. The version is the write timestamp, so two never tie."""

    capabilities = upsert_claim("cassandra-upsert")

    def __init__(self, url: str, table: str) -> None:
        super().__init__()
        self._url, self._table = url, protect_name(table)

    def connect(self) -> int:
        self._session = session = connect(self._url)
        self.resources.callback(session.cluster.shutdown)
        session.execute(
            f"CREATE TABLE IF NOT EXISTS {self._table} (key text PRIMARY KEY, value text)"
        )
        # Unlike INSERT, an UPDATE to null leaves no row behind.
        self._update = session.prepare(
            f"UPDATE {self._table} USING TIMESTAMP ? SET value = ? WHERE key = ?"
        )
        self._update.consistency_level = ConsistencyLevel.QUORUM
        # A batch takes over a microsecond, so a predecessor's versions stay behind the clock.
        (milliseconds,) = session.execute("SELECT toUnixTimestamp(now()) FROM system.local").one()
        return int(milliseconds) * 1000

    def upsert(self, values: dict[str, str | None], version: int) -> None:
        rows = [(version, value, key) for key, value in values.items()]
        execute_concurrent_with_args(self._session, self._update, rows)
