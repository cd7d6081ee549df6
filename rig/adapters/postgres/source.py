"""Replayable input from a Postgres table that is only appended to."""

from contextlib import closing

from rig.adapters._polling import BATCH_RECORDS, PollingSource, source_claim
from rig.adapters.postgres.table import Table
from rig.connector import Json, Record

BEFORE_ANY_TRANSACTION = "1:1:"


def create_source_table(url: str, table: str) -> None:
    """Create a table that `PostgresSource` can read. Writers give only `key` and `value`."""
    with closing(Table(url, table)) as created:
        created.create(
            """id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, key text NOT NULL, value text,
            xid xid8 NOT NULL DEFAULT pg_current_xact_id(), UNIQUE (xid, id)"""
        )


class PostgresSource(PollingSource):
    """Reads the rows that were committed between one snapshot and the next, in order of id.

    A cursor on the id alone would pass a row whose transaction is still open, and never return
    to it. Subtask 0 reads the whole table.
    """

    capabilities = source_claim("postgres-source")

    def __init__(self, url: str, table: str, *, bounded: bool = False) -> None:
        super().__init__(bounded)
        self._url, self._name = url, table

    def connect(self, position: Json) -> Json:
        if not self.context.owns(0):
            return {}
        self._table = self.resources.enter_context(closing(Table(self._url, self._name)))
        return position or {"done": BEFORE_ANY_TRANSACTION, "reading": None, "id": 0}

    def fetch(self, position: Json) -> tuple[list[Record] | None, Json]:
        if not self.context.owns(0):
            return None, position
        reading = position["reading"] or self._table.value("SELECT pg_current_snapshot()::text")
        rows = self._table.execute(
            """SELECT id, key, value FROM {table}
            WHERE xid >= pg_snapshot_xmin({done}) AND NOT pg_visible_in_snapshot(xid, {done})
                AND pg_visible_in_snapshot(xid, {reading}) AND id > {id}
            ORDER BY id LIMIT {limit}""",
            **{**position, "reading": reading, "limit": BATCH_RECORDS},
        ).fetchall()
        records = [Record(key, value) for _, key, value in rows]
        if len(rows) == BATCH_RECORDS:
            return records, {**position, "reading": reading, "id": rows[-1][0]}
        caught_up = not rows and not position["reading"]
        return None if caught_up else records, {"done": reading, "reading": None, "id": 0}
