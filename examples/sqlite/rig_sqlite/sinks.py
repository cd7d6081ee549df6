"""Output to a table."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing

from rig import Record
from rig.adapters import (
    VERSIONS_PER_OPEN,
    Handle,
    StagingSink,
    VersionedSink,
    double_quoted,
    two_phase_claim,
    upsert_claim,
)
from rig.connector import StagedDataLost


def connect(path: str) -> closing[sqlite3.Connection]:
    # A transaction takes the write lock as it begins, so that it waits for it rather than fails.
    return closing(sqlite3.connect(path, timeout=30, isolation_level="IMMEDIATE"))


class SQLiteSink(StagingSink):
    """SQLite cannot prepare a transaction, so rows wait in a second table until their commit."""

    capabilities = two_phase_claim("sqlite")

    def __init__(self, path: str, table: str) -> None:
        super().__init__(table)
        self._path, self._table = path, double_quoted(table)

    def connect(self) -> None:
        self._database = self.resources.enter_context(connect(self._path))
        self._database.executescript(f"""
            CREATE TABLE IF NOT EXISTS {self._table} (key TEXT NOT NULL, value TEXT);
            CREATE TABLE IF NOT EXISTS rig_staged (name TEXT, key TEXT NOT NULL, value TEXT);
            CREATE TABLE IF NOT EXISTS rig_receipts (name TEXT PRIMARY KEY);
        """)

    def stage(self, name: str, records: Sequence[Record]) -> Handle:
        rows = ((name, record.key, record.value) for record in records)
        with self._database as transaction:
            transaction.executemany("INSERT INTO rig_staged VALUES (?, ?, ?)", rows)
        return {"name": name}

    def staged(self) -> list[Handle]:
        names = self._database.execute("SELECT DISTINCT name FROM rig_staged")
        return [{"name": name} for (name,) in names]

    def commit(self, handle: Handle) -> None:
        publish = f"INSERT INTO {self._table} SELECT key, value FROM rig_staged WHERE name = :name"
        with self._database as transaction:
            # With nothing staged, only the receipt tells a repeated commit from a loss.
            receipt = transaction.execute(
                "INSERT OR IGNORE INTO rig_receipts VALUES (:name)", handle
            )
            if receipt.rowcount and not transaction.execute(publish, handle).rowcount:
                raise StagedDataLost(f"{handle['name']} is gone, and left no receipt.")
            transaction.execute("DELETE FROM rig_staged WHERE name = :name", handle)

    def abort(self, handle: Handle) -> None:
        with self._database as transaction:
            transaction.execute("DELETE FROM rig_staged WHERE name = :name", handle)


class SQLiteUpsertSink(VersionedSink):
    """Keeps one row for each key. That of a deleted key stays, with a null value."""

    capabilities = upsert_claim("sqlite-upsert")

    def __init__(self, path: str, table: str) -> None:
        super().__init__()
        self._path, self._table = path, double_quoted(table)

    def connect(self) -> int:
        self._database = self.resources.enter_context(connect(self._path))
        self._database.executescript(f"""
            CREATE TABLE IF NOT EXISTS {self._table}
                (key TEXT PRIMARY KEY, value TEXT, version INT);
            CREATE TABLE IF NOT EXISTS rig_opens (number INTEGER PRIMARY KEY AUTOINCREMENT);
        """)
        with self._database as transaction:
            [(opens,)] = transaction.execute("INSERT INTO rig_opens VALUES (NULL) RETURNING number")
        return int(opens) * VERSIONS_PER_OPEN

    def upsert(self, values: dict[str, str | None], version: int) -> None:
        statement = f"""INSERT INTO {self._table} AS held VALUES (?, ?, {version})
            ON CONFLICT (key) DO UPDATE SET value = excluded.value, version = excluded.version
            WHERE held.version <= excluded.version"""
        with self._database as transaction:
            transaction.executemany(statement, values.items())
