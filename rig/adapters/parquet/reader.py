"""What an outsider sees in a directory of Parquet files, through another implementation."""

from pathlib import Path

import duckdb

from rig.connector import Record


def read_parquet(directory: str | Path) -> list[Record]:
    files = sorted(map(str, Path(directory).glob("*.parquet")))
    if not files:
        return []
    with duckdb.cursor() as connection:
        rows = connection.execute("SELECT key, value FROM read_parquet(?)", [files]).fetchall()
    return [Record(*row) for row in rows]
