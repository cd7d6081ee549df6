"""The pace of the input, against pipelines that are worked out on paper."""

import statistics
from dataclasses import dataclass
from itertools import pairwise

import pytest

from rig.qualify.pipeline.pacing import Pacer, file_rate

TICK, SECONDS, DEADLINE = 0.05, 400, 90


@dataclass
class Paper:
    seconds_each: float = 0
    batch: int = 10**6
    """It takes at most so many events at a time."""
    flush_rows: int = 1
    flush_seconds: float = 0
    held_back: int = 0
    writes_at_the_end: bool = False


def simulate(pipeline, flat_out):
    """Return the times of its commits, and the lag before each."""
    pacer, fed, reached, commits, lags = (
        Pacer(100, held_back=pipeline.held_back),
        10.0,
        0,
        [0.0],
        [],
    )
    taken, ready_at, cadence = 0, 0.0, 0.0
    pacer.resume(0, 0, 10)
    for now in (tick * TICK for tick in range(int(SECONDS / TICK))):
        silence, waiting = now - commits[-1], int(fed) - pipeline.held_back - reached
        is_due = waiting >= pipeline.flush_rows or silence >= pipeline.flush_seconds
        if taken and now >= ready_at:
            lags.append(int(fed) - reached)
            reached, taken = reached + taken, 0
            commits.append(now)
            cadence = statistics.median(b - a for a, b in pairwise(commits[-6:]))
            pacer.advance(now, reached, int(fed), flat_out)
        elif not taken and waiting > 0 and is_due:
            taken = min(waiting, pipeline.batch)
            ready_at = now + taken * pipeline.seconds_each
        busy = bool(taken) and not pipeline.writes_at_the_end
        fed += TICK * pacer.rate(int(fed) - reached, silence, cadence, True, busy)
    return [*commits, SECONDS], lags


@pytest.mark.parametrize("flat_out", [False, True])
@pytest.mark.parametrize(
    ("pipeline", "most_lag", "longest_silence"),
    [
        pytest.param(Paper(), 100, 1, id="prompt"),
        pytest.param(Paper(0.15, batch=1), 150, 5, id="slow, committing each"),
        pytest.param(Paper(0.15, batch=500), 300, DEADLINE / 2, id="slow, in batches"),
        pytest.param(Paper(0.15, 500, writes_at_the_end=True), 300, DEADLINE / 2, id="slow, quiet"),
        pytest.param(Paper(flush_rows=100, flush_seconds=15), 300, 16, id="flushing"),
        pytest.param(Paper(flush_rows=10**6, flush_seconds=60), 3000, 61, id="checkpointing"),
        pytest.param(Paper(held_back=100), 300, 15, id="windows"),
    ],
)
def test_the_lag_stays_bounded_and_the_input_never_starves(
    pipeline, most_lag, longest_silence, flat_out
):
    commits, lags = simulate(pipeline, flat_out)
    assert max(lags) <= most_lag
    assert max(b - a for a, b in pairwise(commits)) <= longest_silence


def test_input_does_not_pile_up_while_the_pipeline_is_down():
    assert Pacer(100).rate(lag=200, silence=30, cadence=0.1, working=False, busy=False) == 0


def test_a_slow_pipeline_gets_a_backlog_that_it_can_clear_within_the_deadline():
    assert 10 < Pacer(100, best=6, fell_behind=True).backlog < 6 * DEADLINE


def left_after(rows, seconds, is_silent):
    for now in (tick * TICK for tick in range(int(seconds / TICK))):
        rows -= min(rows, TICK * file_rate(int(rows), now, now * is_silent, DEADLINE))
    return rows


def test_a_file_outlasts_a_slow_checkpoint():
    assert left_after(1000, 60, is_silent=False) > 1000 / 8


def test_a_pipeline_that_writes_little_has_had_the_whole_file_well_before_the_deadline():
    assert left_after(100_000, DEADLINE / 2, is_silent=True) < 1
