"""What an outsider sees in a database."""

import sqlite3
from contextlib import closing
from typing import Any

from rig.adapters import double_quoted


def select(path: str, table: str, columns: str = "*") -> list[dict[str, Any]]:
    """Return every committed row. A table that no sink has created yet has none."""
    with closing(sqlite3.connect(path, timeout=30)) as database:
        if not database.execute("SELECT 1 FROM sqlite_schema WHERE name = ?", [table]).fetchall():
            return []
        database.row_factory = sqlite3.Row
        return list(map(dict, database.execute(f"SELECT {columns} FROM {double_quoted(table)}")))
