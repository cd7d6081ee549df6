"""`rig qualify` from one Postgres table to another, as a whole process that starts its own servers.

There is no peer. The ratio is the target over the figure, so it is above 1 where that is met.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks._process import copy_to

FAIL_SECONDS = 5
MEGABYTES = 1000
MOVER = """
import os, sys, time, psycopg
database = psycopg.connect(os.environ["RIG_POSTGRES_URL"], autocommit=True)
SOME = "ctid = ANY(ARRAY(SELECT ctid FROM input LIMIT 20000))"
while True:
    if sys.argv[1] == "right":
        moved = f"WITH moved AS (DELETE FROM input WHERE {SOME} RETURNING *)"
        database.execute(f"{moved} INSERT INTO output SELECT * FROM moved")
    elif ids := [id for (id,) in database.execute("SELECT id FROM input")]:
        database.execute("INSERT INTO output SELECT * FROM input WHERE id = ANY(%s)", [ids])
        database.execute("DELETE FROM input WHERE id = ANY(%s)", [ids])
    time.sleep(0.05)
"""


def qualify(how, options, folder):
    """Return the exit code, the seconds, and the most MB that any process of the rig's had."""
    stores = ["--from", "postgres", "--to", "postgres", "--folder", tempfile.mkdtemp(dir=folder)]
    command = [sys.executable, "-m", "rig", "qualify", *stores, *map(str, options), "--"]
    cold = os.environ | {"RIG_WARM_DIR": f"{folder}/none"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    began, peak = time.monotonic(), 0
    with psutil.Popen([*command, sys.executable, "-c", MOVER, how], env=cold, **quiet) as rig:
        while rig.poll() is None:
            with suppress(psutil.Error):
                ours = [p for p in (rig, *rig.children(recursive=True)) if p.name() != "postgres"]
                peak = max(peak, *(process.memory_info().rss for process in ours))
            with suppress(psutil.TimeoutExpired):
                rig.wait(0.2)
    return rig.returncode, time.monotonic() - began, peak / 1e6


def run():
    with tempfile.TemporaryDirectory() as folder:
        runs = [qualify("wrong", ["--workload", "copy"], folder) for _ in range(3)]
        assert [code for code, *_ in runs] == [1] * 3
        seconds = statistics.median(seconds for _, seconds, _ in runs)
        yield {"name": "tables: to a FAIL", "ratio": FAIL_SECONDS / seconds, "seconds": seconds}
        for count in (250_000, 1_000_000):
            rows = Path(folder, f"{count}.jsonl")
            columns = "id, 'account-' || id % 100 AS account, id % 997 AS amount, id AS ts"
            copy_to(rows, f"SELECT {columns} FROM range({count}) t(id)")
            options = ["--input", rows, "--key", "id", "--replay", "kill-after:postgres.DELETE"]
            code, seconds, peak = qualify("right", options, folder)
            assert code == 0, code
            figures = {"ratio": MEGABYTES / peak, "seconds": seconds, "megabytes": peak}
            yield {"name": f"tables: {count:,} rows", **figures}
