"""A checkpoint store and a journal in Postgres."""

from collections.abc import Iterable, Iterator

from rig.adapters._polling import BATCH_RECORDS
from rig.adapters.postgres.table import Table
from rig.connector import Entry, PermanentError


class PostgresCheckpointStore:
    def __init__(self, url: str, table: str = "checkpoints") -> None:
        self._table = Table(url, table)
        self._table.create(
            "cell text, projection text, position bigint NOT NULL, PRIMARY KEY (cell, projection)"
        )

    def load(self, cell: str, projection: str) -> int:
        query = "SELECT position FROM {table} WHERE cell = {cell} AND projection = {projection}"
        return self._table.value(query, cell=cell, projection=projection) or 0

    def save(self, cell: str, projection: str, offset: int) -> None:
        self._table.execute(
            """INSERT INTO {table} VALUES ({cell}, {projection}, {offset})
            ON CONFLICT (cell, projection) DO UPDATE SET position = excluded.position""",
            cell=cell,
            projection=projection,
            offset=offset,
        )

    def close(self) -> None:
        self._table.close()


class PostgresJournal:
    """A replay source and its cursor. Anyone may insert `id` and `payload`, in any transaction.

    An entry gets its position only after it has committed, from the next reader. So no position
    is ever in flight, and a slow writer neither holds readers up nor is passed by them.
    """

    def __init__(self, url: str, table: str = "journal") -> None:
        self._table = Table(url, table)
        self._table.create(
            "id text PRIMARY KEY, payload text NOT NULL, arrival bigserial, position bigint UNIQUE"
        )

    def append(self, entries: Iterable[Entry]) -> None:
        """Add the entries whose ids are new."""
        batch = list(entries)
        self._table.execute(
            """INSERT INTO {table} (id, payload)
            SELECT * FROM unnest({ids}::text[], {payloads}::text[]) ON CONFLICT (id) DO NOTHING""",
            ids=[entry.id for entry in batch],
            payloads=[entry.payload for entry in batch],
        )

    def head(self) -> int:
        self._assign_positions()
        return self._table.value("SELECT max(position) FROM {table}") or 0

    def replay(self, after: int) -> Iterator[Entry]:
        self._assign_positions()
        query = """SELECT id, payload, position FROM {table}
            WHERE position > {after} ORDER BY position LIMIT {limit}"""
        while rows := self._table.execute(query, after=after, limit=BATCH_RECORDS).fetchall():
            yield from (Entry(entry_id, payload) for entry_id, payload, _ in rows)
            after = rows[-1][2]

    def position(self, entry: Entry) -> int:
        self._assign_positions()
        query = "SELECT position FROM {table} WHERE id = {id}"
        position: int | None = self._table.value(query, id=entry.id)
        if position is None:
            raise PermanentError(f"The journal has no entry {entry.id!r}.")
        return position

    def close(self) -> None:
        self._table.close()

    def _assign_positions(self) -> None:
        self._table.exclusively(
            """UPDATE {table} AS entry
            SET position = fresh.rank + (SELECT coalesce(max(position), 0) FROM {table})
            FROM (
                SELECT id, row_number() OVER (ORDER BY arrival) AS rank
                FROM {table} WHERE position IS NULL
            ) AS fresh
            WHERE entry.id = fresh.id"""
        )
