"""SIZE BATCH ROUNDS: prints the best time of Bytewax's side of `harness`."""

import sys

import bytewax.operators as op
from bytewax.dataflow import Dataflow
from bytewax.testing import TestingSink, TestingSource, run_main

from benchmarks._count import best_seconds


def on_bytewax(rows, batch):
    def count(state, value):
        state = (state or 0) + 1
        return state, state

    output = []
    flow = Dataflow("count")
    # The rows are already (key, value) pairs, which spares Bytewax a key_on step.
    keyed = op.input("in", flow, TestingSource(rows, batch_size=batch))
    op.output("out", op.stateful_map("count", keyed, count), TestingSink(output))
    run_main(flow)
    return output


print(best_seconds(on_bytewax, *map(int, sys.argv[1:])))
