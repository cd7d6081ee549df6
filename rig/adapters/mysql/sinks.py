"""Output to a MySQL table. Keys are binary, because every collation makes some of them equal."""

import time
from collections.abc import Sequence
from contextlib import closing
from urllib.parse import urlsplit

from pymysql import MySQLError

from rig.adapters._staging import Handle, StagingSink, two_phase_claim
from rig.adapters._upsert import VERSIONS_PER_OPEN, VersionedSink, upsert_claim
from rig.adapters.mysql.session import Session, identifier
from rig.connector import Record, StagedDataLost

XAER_NOTA = 1397
DETACH_SECONDS = 10


class MySQLSink(StagingSink):
    """Appends exactly once, with XA. On MySQL the user needs XA_RECOVER_ADMIN."""

    capabilities = two_phase_claim("mysql")

    def __init__(self, url: str, table: str) -> None:
        # XA transactions belong to the server, so the database is part of the target.
        self._database = urlsplit(url).path.lstrip("/")
        super().__init__(self._database, table)
        self._url, self._table = url, identifier(table)

    def connect(self) -> None:
        self._session = self.resources.enter_context(closing(Session(self._url)))
        self._session.create(self._table, "`key` LONGBLOB NOT NULL, value LONGTEXT")
        self._session.create("rig_receipts", "name VARBINARY(128) PRIMARY KEY")

    def stage(self, name: str, records: Sequence[Record]) -> Handle:
        session = self._session
        self._xa("START", name)
        rows = [(record.key, record.value) for record in records]
        session.insert(f"INSERT INTO {self._table} (`key`, value) VALUES (%s, %s)", rows)
        # The server forgets how a transaction ended, so this row is the proof of its commit.
        session.execute("INSERT INTO rig_receipts VALUES (%s)", name)
        self._xa("END", name)
        self._xa("PREPARE", name)
        if "MariaDB" in session.connection.get_server_info():
            # It ties a prepared transaction to its session for as long as that lasts.
            session.close()
            session.connection.connect()
        return {"name": name}

    def staged(self) -> list[Handle]:
        xids = (row[3].decode("latin-1") for row in self._session.execute("XA RECOVER"))
        return [{"name": xid.partition("@")[0]} for xid in xids]

    def commit(self, handle: Handle) -> None:
        name = handle["name"]
        receipt = "SELECT 1 FROM rig_receipts WHERE name = %s"
        if not self._settle("COMMIT", name) and not self._session.execute(receipt, name):
            raise StagedDataLost(f"XA transaction {name} is gone, and left no receipt.")

    def abort(self, handle: Handle) -> None:
        self._settle("ROLLBACK", handle["name"])

    def _xa(self, verb: str, name: str) -> None:
        # Only its id can tell an administrator where a transaction belongs. Each half has 64 bytes.
        xid = f"{name}@{self._database}".encode()
        self._session.execute(f"XA {verb} X'{xid[:64].hex()}', X'{xid[64:128].hex()}'")

    def _settle(self, verb: str, name: str) -> bool:
        """Commit or roll back. Return False if the transaction had already ended."""
        deadline = time.monotonic() + DETACH_SECONDS
        while time.monotonic() < deadline:
            try:
                self._xa(verb, name)
                return True
            except MySQLError as error:
                if error.args[0] != XAER_NOTA:
                    raise
            # The answer is the same while another session still holds the transaction.
            if {"name": name} not in self.staged():
                return False
            time.sleep(0.005)
        raise TimeoutError(f"Another session has held {name} for {DETACH_SECONDS} s.")


class MySQLUpsertSink(VersionedSink):
    """Keeps one row for each key. That of a deleted key stays, with a null value."""

    capabilities = upsert_claim("mysql-upsert")

    def __init__(self, url: str, table: str) -> None:
        super().__init__()
        self._url, self._table = url, identifier(table)

    def connect(self) -> int:
        self._session = session = self.resources.enter_context(closing(Session(self._url)))
        session.create(
            self._table,
            "`key` VARBINARY(3072) PRIMARY KEY, value LONGTEXT, version BIGINT NOT NULL",
        )
        session.create("rig_opens", "number BIGINT AUTO_INCREMENT PRIMARY KEY")
        session.execute("INSERT INTO rig_opens VALUES ()")
        return int(session.connection.insert_id()) * VERSIONS_PER_OPEN

    def upsert(self, values: dict[str, str | None], version: int) -> None:
        self._session.insert(
            f"""INSERT INTO {self._table} (`key`, value, version) VALUES (%s, %s, %s)
            ON DUPLICATE KEY UPDATE value = IF(version <= {version}, VALUES(value), value),
                version = GREATEST(version, {version})""",
            [(key, value, version) for key, value in values.items()],
        )
