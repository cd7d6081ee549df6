"""A keyed running count over 100 keys, on the harness and on Bytewax's `run_main`.

Each timing covers a whole test: build, feed, and read the output, which is then checked. The two
sides take turns, and the best time of each counts. Bytewax comes with the `bench` extra.
"""

import gc
import time
from collections import Counter
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any

import bytewax.operators as op
from bytewax.dataflow import Dataflow
from bytewax.testing import TestingSink, TestingSource, run_main

from rig.engine import Emitter, ProcessFunction, Runtime
from rig.harness import keyed_process_function_harness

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


def on_bytewax(rows: Rows, batch: int) -> Rows:
    def count(state: int | None, value: int) -> tuple[int, int]:
        state = (state or 0) + 1
        return state, state

    output: Rows = []
    flow = Dataflow("count")
    # The rows are already (key, value) pairs, which spares Bytewax a key_on step.
    keyed = op.input("in", flow, TestingSource(rows, batch_size=batch))
    op.output("out", op.stateful_map("count", keyed, count), TestingSink(output))
    run_main(flow)
    return output


def run() -> Iterator[dict[str, Any]]:
    for name, size, batch, rounds in CASES:
        rows = [(f"key-{index % 100}", index) for index in range(size)]
        totals = Counter(key for key, _ in rows)
        expected = {(key, n) for key, total in totals.items() for n in range(1, total + 1)}
        best: dict[Callable[[Rows, int], Rows], float] = {}
        for side in [on_harness, on_bytewax] * rounds:
            gc.collect()
            started = time.perf_counter()
            output = side(rows, batch)
            seconds = time.perf_counter() - started
            best[side] = min(seconds, best.get(side, seconds))
            assert len(output) == size
            assert set(output) == expected
            del output
        yield {
            "name": f"harness: {name}",
            "ratio": best[on_bytewax] / best[on_harness],
            "elements": size,
            "harness_ms": round(best[on_harness] * 1000, 3),
            "bytewax_ms": round(best[on_bytewax] * 1000, 3),
        }
