"""Each way into the rig as a whole process, on awkward input of the usual size and of ten times it.

There is no peer. The ratio is above 1 where ten times the input takes under ten times as long.
"""

import os
import tempfile
from pathlib import Path
from statistics import median

from benchmarks._process import copy_to, timed
from tests.qualify.support import example

TESTS = Path(__file__).with_name("_door_tests.py")


def _pytest(name):
    def door(scale, folder):
        environment = {**os.environ, "SCALE": str(scale)}
        return timed(["-m", "pytest", "--require-live", f"{TESTS}::{name}"], env=environment)

    return door


def _qualify(scale, folder):
    rows = folder / "input.jsonl"
    columns = "id, repeat('a', 200) AS account, 1 AS amount, id AS ts"
    copy_to(rows, f"SELECT {columns} FROM range({10_000 * scale}) t(id)")
    job = ["--input", rows, "--key", "id", "--partition-by", "account", "--to", "postgres"]
    limits = ["--budget", 0, "--settle", 1, "--folder", folder / f"qualify-{scale}"]
    return timed(["-m", "rig", "qualify", *job, *limits, "--", *example("right")])


def _campaign(scale, folder):
    length = ["--events", 200_000 * scale, "--rate", "50k", "--only", "kill", "--seed", 1]
    where = ["--to", "postgres", "--folder", folder / f"campaign-{scale}"]
    return timed(["-m", "rig", "campaign", *length, *where])


def _report(run):
    return lambda scale, folder: timed(["-m", "rig", "report", folder / f"{run}-{scale}"])


DOORS = {
    "a contract class, with long keys and wide values": _pytest("TestContract"),
    "the harness, with timers on one long key": _pytest("test_harness"),
    "rig qualify, on one long hot key": _qualify,
    "rig report on that": _report("qualify"),
    "rig campaign": _campaign,
    "rig report on a campaign": _report("campaign"),
}


def _start_up(name, arguments, without, folder):
    sides = (arguments, without)
    rounds = [[timed(side, cwd=folder)[0] for side in sides] for _ in range(15)]
    ours, bare = map(median, zip(*rounds, strict=True))
    return {"name": f"doors: {name}", "ratio": bare / ours, "seconds": ours, "bare_seconds": bare}


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "test_unrelated.py").write_text("def test_sum(): assert 1 + 1 == 2\n")
        pytest = ["-m", "pytest", "test_unrelated.py"]
        yield _start_up("pytest, beside no plugin", pytest, [*pytest, "-p", "no:rig"], folder)
        yield _start_up("rig --help, beside Python", ["-m", "rig", "--help"], ["-c", ""], folder)
        for label, door in DOORS.items():
            (usual, _), (tenfold, memory) = (door(scale, folder) for scale in (1, 10))
            yield {
                "name": f"doors: {label}",
                "ratio": 10 * usual / tenfold,
                "seconds": usual,
                "tenfold_seconds": tenfold,
                "tenfold_memory_mb": memory,
            }
