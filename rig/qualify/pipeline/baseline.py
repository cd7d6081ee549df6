"""A trial without faults, whose output is the right answer for a user's file."""

import time

from rig.qualify.pipeline.subject import Pipeline

_SLICES = 10
_POLL_SECONDS = 0.2
_MOST_SINGLE_ROWS = 60
_FILTERED_ROWS = 8


def run_baseline(pipeline: Pipeline, rows: int | None) -> None:
    """The first run has no `rows` to expect. The second is fed in batches of other sizes."""
    wait, watch, job = pipeline.wait, pipeline.watch, pipeline.job
    assert job.size
    deadline = pipeline.spec.deadline
    pipeline.set_lead(lambda: "start")
    pipeline.inflow.feeder.limit = job.size
    pipeline.launch()
    pipeline.await_first_output(unless=pipeline.is_working)
    if rows is None:
        job.flush_delay = _measure_flush_delay(pipeline)
    else:
        pipeline.set_lead(None)
        for _ in range(_SLICES):
            pipeline.inflow.feeder.burst(max(1, job.size // _SLICES))
            wait.rest("the next slice", 0.2)
    pipeline.close_input()
    closed_at = time.monotonic()
    pipeline.await_first_output()
    pipeline.set_lead(None)

    def is_through() -> bool:
        """Nothing says how much is to come, but an earlier run and the pipeline's offsets hint."""
        if rows is not None:
            return watch.count >= rows
        quiet = time.monotonic() - max(watch.changed_at, closed_at)
        if quiet <= pipeline.patience:
            return False
        time.sleep(_POLL_SECONDS)
        return pipeline.stage.input.acknowledged() in (None, job.size)

    patience = deadline + pipeline.patience if rows is None else pipeline.patience
    wait.until("the last partial batch", is_through, patience, lambda: watch.advances)
    pipeline.stop(settle=rows is not None)
    job.answer, job.revises = watch.lines, job.revises or watch.revised
    job.last_identities = [seen.identity for seen in watch.newest]
    job.flush_delay = max(job.flush_delay, watch.longest_gap)


def _measure_flush_delay(pipeline: Pipeline) -> float:
    """Feed single rows, too few to fill a batch, and time the first output.

    The timer that writes them is the one that will write the last partial batch.
    """
    began, feeder = time.monotonic(), pipeline.inflow.feeder
    limit = min(_MOST_SINGLE_ROWS, feeder.limit)
    for fed in range(1, limit + 1):
        feeder.burst(1)
        if pipeline.wait.until("output", lambda: pipeline.watch.advances, 2 if fed == 1 else 1):
            return time.monotonic() - began
        if len(pipeline.supervisor.exits) > 2:
            break
        if fed >= _FILTERED_ROWS and pipeline.stage.input.acknowledged() == fed:
            break  # It has finished with them all, so they are rows that it filters out.
    return 0.0
