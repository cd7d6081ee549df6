"""Hypothesis strategies for input that arrives out of order."""

from typing import Any

from hypothesis import strategies as st

from rig.engine import Timed
from rig.harness.sequence import TestSequence


@st.composite
def out_of_order_records(
    draw: st.DrawFn,
    values: st.SearchStrategy[Any],
    *,
    disorder: int = 20,
    max_gap: int = 10,
    max_size: int = 30,
) -> list[Timed]:
    """Records whose event time advances, each at most `disorder` behind the latest before it."""
    if disorder < 0 or max_gap < 0:
        raise ValueError("disorder and max_gap are lengths of time, so they must be 0 or more.")
    arrival = st.tuples(values, st.integers(0, max_gap), st.integers(0, disorder))
    records, now = [], 0
    for value, gap, delay in draw(st.lists(arrival, max_size=max_size)):
        now += gap
        records.append(Timed(value, max(now - delay, 0)))
    return records


@st.composite
def out_of_order_sequences(
    draw: st.DrawFn, /, values: st.SearchStrategy[Any], *, late: bool = False, **options: int
) -> TestSequence:
    """`out_of_order_records`, which takes the `options`, with rising watermarks and a last flush.

    Unless `late`, no record comes at or behind a watermark.
    """
    records = draw(out_of_order_records(values, **options))
    times = [record.timestamp or 0 for record in records]
    sequence, watermark = TestSequence(), -1
    for seen, record in enumerate(records, 1):
        sequence.element(*record)
        limit = max(times[:seen])
        if not late:
            limit = min([limit, *(time - 1 for time in times[seen:])])
        if limit > watermark and draw(st.booleans()):
            watermark = limit - draw(st.integers(0, limit - watermark - 1))
            sequence.watermark(watermark)
    return sequence.flush()
