"""The input and the timing that both sides of `harness` share."""

import gc
import time
from collections import Counter


def best_seconds(side, size, batch, rounds):
    rows = [(f"key-{index % 100}", index) for index in range(size)]
    totals = Counter(key for key, _ in rows)
    expected = {(key, n) for key, total in totals.items() for n in range(1, total + 1)}
    times = []
    for _ in range(rounds):
        gc.collect()
        started = time.perf_counter()
        output = side(rows, batch)
        times.append(time.perf_counter() - started)
        assert len(output) == size
        assert set(output) == expected
        del output
    return min(times)
