"""`rig verify` on shuffled rows, beside DuckDB's EXCEPT ALL both ways. Each is a whole process."""

import os
import tempfile
from pathlib import Path

from benchmarks._process import copy_to, timed

ROWS = int(os.environ.get("ROWS", 10_000_000))
FORMATS = os.environ.get("FORMATS", "parquet,csv,jsonl").split(",")

_PEER = """
import duckdb, sys
duckdb.sql("SET preserve_insertion_order = false; SET enable_progress_bar = false")
left, right = sys.argv[1:]
one_way = "(FROM '{}' EXCEPT ALL FROM '{}')"
both = f"{one_way.format(left, right)} UNION ALL {one_way.format(right, left)}"
sys.exit(9 if duckdb.sql(f"SELECT count(*) FROM ({both})").fetchall()[0][0] else 0)
"""


_FROM = "FROM range({rows}) t(n)"
_USUAL = """'account-' || hash(n) % 100000 AS account, (hash(n, 1) % 1000)::BIGINT AS amount,
    1700000000000 + n * 10 AS ts"""
_PLAIN = f"SELECT n AS id, {_USUAL} {_FROM}"
_LONG = f"SELECT repeat(md5(n::VARCHAR), 6) AS id, {_USUAL} {_FROM}"
_FORTY = ", ".join(f"'v' || hash(n, {number}) % 100000 AS c{number}" for number in range(40))
_WIDE = f"SELECT n AS id, {_FORTY} {_FROM}"
_FEW_DEFECTS = f"({_PLAIN} WHERE n % 10000 != 1) UNION ALL ({_PLAIN} WHERE n % 10000 = 2)"
SHAPES = {
    # The share of ROWS, what is expected, and what is observed.
    "clean": (1, _PLAIN, _PLAIN),
    "defective": (1, _PLAIN, _FEW_DEFECTS),
    "long keys": (0.1, _LONG, _LONG),
    "wide rows": (0.05, _WIDE, _WIDE),
    "one hot key": (0.2, _PLAIN, f"SELECT * REPLACE (7 AS id) FROM ({_PLAIN})"),
    "every row wrong": (0.2, _PLAIN, f"SELECT * REPLACE (ts + 1 AS ts) FROM ({_PLAIN})"),
}


def _compare(folder, suffix, shape):
    share, *queries = SHAPES[shape]
    rows, defective = int(ROWS * share), queries[0] != queries[1]
    paths = [Path(folder, f"{name}.{suffix}") for name in ("left", "right")]
    for seed, (path, query) in enumerate(zip(paths, queries, strict=True)):
        copy_to(path, f"FROM ({query.format(rows=rows)}) ORDER BY hash(id, {seed})")
    seconds, memory = timed(["-m", "rig", "verify", *paths, "--key", "id"], code=defective)
    peer_seconds, peer_memory = timed(["-c", _PEER, *paths], 9 * defective)
    return {
        "name": f"oracle {suffix} {shape}",
        "ratio": peer_seconds / seconds,
        "rows": rows,
        "seconds": seconds,
        "peer_seconds": peer_seconds,
        "memory_mb": memory,
        "peer_memory_mb": peer_memory,
    }


def run():
    for suffix in FORMATS:
        with tempfile.TemporaryDirectory() as folder:
            yield from (_compare(folder, suffix, shape) for shape in SHAPES)
