"""Output to a Postgres table."""

from collections.abc import Sequence
from contextlib import closing, suppress

import msgspec
from psycopg import Error, errors

from rig.adapters._staging import Handle, StagingSink, two_phase_claim
from rig.adapters._upsert import VERSIONS_PER_OPEN, VersionedSink, upsert_claim
from rig.adapters.postgres.table import Table
from rig.connector import Record, StagedDataLost


class PostgresSink(StagingSink):
    """Appends exactly once, with PREPARE TRANSACTION. Needs `max_prepared_transactions` above 0."""

    capabilities = two_phase_claim("postgres")

    def __init__(self, url: str, table: str) -> None:
        super().__init__(table)
        self._url, self._name = url, table

    def connect(self) -> None:
        self._table = self.resources.enter_context(closing(Table(self._url, self._name)))
        self._table.create("key text NOT NULL, value text")

    def stage(self, name: str, records: Sequence[Record]) -> Handle:
        table = self._table
        try:
            table.execute("BEGIN")
            xid = table.value("SELECT pg_current_xact_id()::text")
            statement = table.compose("COPY {table} (key, value) FROM STDIN")
            with table.connection.cursor().copy(statement) as copy:
                for record in records:
                    copy.write_row((record.key, record.value))
            table.execute("PREPARE TRANSACTION {name}", name=name)
        except Exception:
            # Or a retry would add its rows to these.
            with suppress(Error):
                table.execute("ROLLBACK")
            raise
        return {"name": name, "xid": xid}

    def staged(self) -> list[Handle]:
        query = "SELECT gid FROM pg_prepared_xacts WHERE database = current_database()"
        return [{"name": name} for (name,) in self._table.execute(query)]

    def commit(self, handle: Handle) -> None:
        try:
            self._table.execute("COMMIT PREPARED {name}", **handle)
        except errors.UndefinedObject as error:
            # The error is the same after a commit and after a rollback.
            status = self._table.value("SELECT pg_xact_status({xid})", **handle)
            if status != "committed":
                fate = status or "too old for its outcome to be known"
                raise StagedDataLost(f"Prepared transaction {handle['name']} is {fate}.") from error

    def abort(self, handle: Handle) -> None:
        with suppress(errors.UndefinedObject):
            self._table.execute("ROLLBACK PREPARED {name}", **handle)


class PostgresUpsertSink(VersionedSink):
    """Keeps one row for each key. That of a deleted key stays, with a null value."""

    capabilities = upsert_claim("postgres-upsert")

    def __init__(self, url: str, table: str) -> None:
        super().__init__()
        self._url, self._name = url, table

    def connect(self) -> int:
        self._table = self.resources.enter_context(closing(Table(self._url, self._name)))
        # The column's own sequence numbers the instances.
        self._table.create("key text PRIMARY KEY, value text, version bigserial")
        opens: int = self._table.value(
            "SELECT nextval(pg_get_serial_sequence(quote_ident({name}), 'version'))",
            name=self._name,
        )
        return opens * VERSIONS_PER_OPEN

    def upsert(self, values: dict[str, str | None], version: int) -> None:
        # One JSON document costs the client far less than two arrays.
        self._table.execute(
            """INSERT INTO {table} AS held (key, value, version)
            SELECT key, value, {version} FROM json_each_text({values})
            ON CONFLICT (key) DO UPDATE SET value = excluded.value, version = excluded.version
            WHERE held.version <= excluded.version""",
            values=msgspec.json.encode(values).decode(),
            version=version,
        )
