"""`rig verify` on shuffled rows, beside DuckDB's EXCEPT ALL both ways. Each is a whole process."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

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


def _write(path, seed, defective=False):
    ids = f"FROM range({ROWS}) t(id)"
    if defective:
        ids = f"({ids} WHERE id % 10000 != 1) UNION ALL ({ids} WHERE id % 10000 = 2)"
    copy = f"""COPY (
        SELECT id, 'account-' || hash(id) % 100000 AS account,
            (hash(id, 1) % 1000)::BIGINT AS amount, 1700000000000 + id * 10 AS ts
        FROM ({ids}) ORDER BY hash(id, {seed})) TO '{path}'"""
    # In a process of its own, since a child inherits its parent's peak memory.
    _timed(["-c", "import duckdb, sys; duckdb.sql(sys.argv[1])", copy], code=0)


def _timed(command, code):
    """Seconds, and peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == code, f"{command} exited with {process.returncode}"
    per_mb = 2**20 if sys.platform == "darwin" else 2**10
    return round(time.perf_counter() - start, 2), usage.ru_maxrss // per_mb


def run():
    for suffix in FORMATS:
        with tempfile.TemporaryDirectory() as folder:
            expected, observed = (Path(folder, f"{name}.{suffix}") for name in ("left", "right"))
            _write(expected, seed=2)
            for defective in (False, True):
                _write(observed, seed=3, defective=defective)
                verify = ["-m", "rig", "verify", expected, observed, "--key", "id"]
                seconds, memory = _timed(verify, code=defective)
                peer_seconds, peer_memory = _timed(["-c", _PEER, expected, observed], 9 * defective)
                yield {
                    "name": f"oracle {suffix} {'defective' if defective else 'clean'}",
                    "ratio": peer_seconds / seconds,
                    "rows": ROWS,
                    "seconds": seconds,
                    "peer_seconds": peer_seconds,
                    "memory_mb": memory,
                    "peer_memory_mb": peer_memory,
                }
