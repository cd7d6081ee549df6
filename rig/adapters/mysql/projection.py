"""A checkpoint store in MySQL."""

from threading import Lock

from rig.adapters.mysql.session import Session, identifier


class MySQLCheckpointStore:
    def __init__(self, url: str, table: str = "checkpoints") -> None:
        self._session = Session(url)
        self._table = identifier(table)
        # Threads may share the store, but not the driver's connection.
        self._lock = Lock()
        self._session.create(
            self._table,
            """cell VARBINARY(1500), projection VARBINARY(1500), position BIGINT NOT NULL,
            PRIMARY KEY (cell, projection)""",
        )

    def load(self, cell: str, projection: str) -> int:
        query = f"SELECT position FROM {self._table} WHERE cell = %s AND projection = %s"
        with self._lock:
            rows = self._session.execute(query, cell, projection)
        return rows[0][0] if rows else 0

    def save(self, cell: str, projection: str, offset: int) -> None:
        statement = f"""INSERT INTO {self._table} VALUES (%s, %s, %s)
            ON DUPLICATE KEY UPDATE position = VALUES(position)"""
        with self._lock:
            self._session.execute(statement, cell, projection, offset)

    def close(self) -> None:
        self._session.close()
