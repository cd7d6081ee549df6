"""The outside world of a test sink: a log that outlives any one instance."""

import pickle
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, Self


class Ledger:
    """In memory, shared by copies of its sink; or in a file, shared by processes too."""

    def __init__(self, path: Path | str | None) -> None:
        self._path = None if path is None else Path(path)
        self._entries: list[Any] = []

    def append(self, entry: Any) -> None:
        if self._path is None:
            self._entries.append(entry)
            return
        self._run(self._path, "INSERT INTO entries VALUES (?)", pickle.dumps(entry))

    def entries(self) -> list[Any]:
        if self._path is None:
            return list(self._entries)
        rows = self._run(self._path, "SELECT entry FROM entries ORDER BY rowid")
        return [pickle.loads(entry) for (entry,) in rows]

    @staticmethod
    def _run(path: Path, statement: str, *values: bytes) -> list[Any]:
        # A plain file would keep the half of an entry that a kill or a full disk had cut short.
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS entries (entry BLOB)")
            return database.execute(statement, values).fetchall()

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[Path]]:
        if self._path is None:
            raise TypeError(
                "Another process cannot write to this one's memory, so give the test sink a path."
            )
        return type(self), (self._path,)
