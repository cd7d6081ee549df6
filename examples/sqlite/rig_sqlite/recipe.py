"""A namespace is a database file in a directory of its own."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from tempfile import TemporaryDirectory

from rig.servers import EmbeddedRecipe, Namespace, Server


class SQLite(EmbeddedRecipe):
    name = "sqlite"
    driver = "sqlite3"

    def probe(self, url: str) -> tuple[str, str]:
        return "SQLite", sqlite3.sqlite_version

    @contextmanager
    def namespace(self, server: Server, name: str) -> Iterator[Namespace]:
        with TemporaryDirectory(prefix=name) as directory:
            path = f"{directory}/store.db"
            with closing(sqlite3.connect(path)) as database:
                database.execute("PRAGMA journal_mode = WAL")  # A reader then blocks no writer.
            yield Namespace(server, name, path)


recipe = SQLite()
