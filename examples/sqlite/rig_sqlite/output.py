"""A pipeline's output in SQLite: a table."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing

from rig.adapters import BaseOutput, double_quoted
from rig.oracle import Row
from rig_sqlite.reader import select

TYPES = {int: "INT", float: "REAL", bool: "INT", str: "TEXT"}


class Output(BaseOutput):
    has_table = True

    def create(self) -> None:
        with closing(sqlite3.connect(self.namespace.direct_url)) as database:
            database.execute(f"CREATE TABLE output ({self.shape.ddl(TYPES, double_quoted)})")

    def read(self) -> Sequence[Row]:
        return self.shape.with_booleans(select(self.namespace.direct_url, self.name))
