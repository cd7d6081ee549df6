"""A keyed running count over 100 keys, on the harness and on Bytewax's `run_main`.

Each timing covers a whole test: build, feed, and read the output, which is then checked. The best
time of each side counts. Bytewax has no build for a Python after 3.12, so it runs on that one.
"""

import subprocess
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from benchmarks._count import best_seconds
from rig.engine import Emitter, ProcessFunction, Runtime
from rig.harness import keyed_process_function_harness
from tests.subjects.environments import EXAMPLES, python_version_of, python_with, requirements

Rows = list[tuple[str, int]]

CASES = [
    # name, elements, batch size, rounds
    ("ten-element test", 10, 1, 300),
    ("one at a time", 50_000, 1, 7),
    ("batches of 1,000", 200_000, 1000, 15),
]


class RunningCount(ProcessFunction):
    def open(self, ctx: Runtime) -> None:
        self.count = ctx.value_state("count")

    def process(self, value: Any, ctx: Runtime, out: Emitter) -> None:
        count = self.count.get(0) + 1
        self.count.set(count)
        out.emit((ctx.key, count))


def on_harness(rows: Rows, batch: int) -> Rows:
    with keyed_process_function_harness(RunningCount(), itemgetter(0)) as harness:
        if batch == 1:
            for row in rows:
                harness.process_element(row)
        else:
            for start in range(0, len(rows), batch):
                harness.process_batch(rows[start : start + batch])
        return harness.output_values


def run() -> Iterator[dict[str, Any]]:
    python = python_with(*requirements("bytewax"), version=python_version_of("bytewax"))
    for name, *case in CASES:
        command = [python, "-m", "benchmarks._bytewax_count", *map(str, case)]
        theirs = float(subprocess.check_output(command, cwd=EXAMPLES.parent))
        ours = best_seconds(on_harness, *case)
        yield {
            "name": f"harness: {name}",
            "ratio": theirs / ours,
            "elements": case[0],
            "harness_ms": round(ours * 1000, 3),
            "bytewax_ms": round(theirs * 1000, 3),
        }
