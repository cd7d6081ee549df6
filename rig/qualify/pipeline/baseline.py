"""A trial without faults, whose output is the right answer for a user's file."""

import time
from collections.abc import Mapping
from typing import NamedTuple

from rig.qualify.pipeline import diagnosis, unjudged
from rig.qualify.pipeline.fingerprint import Rows
from rig.qualify.pipeline.subject import Pipeline
from rig.qualify.spec.job import Learnt, Lessons

_SLICES = 10
_POLL_SECONDS = 0.2
_LEAST_PATIENCE = 10
"""For rows that the first run has shown to come. A busy machine can hold them up for seconds."""
_MOST_SINGLE_ROWS = 60
_FILTERED_ROWS = 8


class Baseline(NamedTuple):
    outputs: list[Learnt]
    flush_delay: float
    others: Mapping[unjudged.Place, Rows]


def run_baseline(pipeline: Pipeline) -> Baseline:
    """The first run has no rows to expect. The second is fed in batches of other sizes."""
    wait, watch, job, feeder = pipeline.wait, pipeline.watch, pipeline.job, pipeline.inflow.feeder
    assert job.size
    deadline, earlier = pipeline.spec.deadline, job.lessons.outputs
    pipeline.set_lead(lambda: "start")
    feeder.limit = job.size
    pipeline.launch()
    pipeline.await_first_output(unless=pipeline.is_working)
    if not earlier:
        job.lessons = Lessons(flush_delay=_measure_flush_delay(pipeline))
    else:
        pipeline.set_lead(None)
        for _ in range(_SLICES):
            feeder.burst(max(1, job.size // _SLICES))
            pipeline.inflow.abort()
            wait.rest("the next slice", 0.2)
    pipeline.close_input()
    busy_at = time.monotonic()
    pipeline.await_first_output()
    pipeline.set_lead(None)

    def is_through() -> bool:
        """Nothing says how much is to come, but an earlier run and the pipeline's offsets hint."""
        nonlocal busy_at
        if feeder.undelivered:
            busy_at = time.monotonic()
            return False
        if earlier:
            return all(
                v.count >= e.rows for v, e in zip(pipeline.check.views, earlier, strict=True)
            )
        traffic, stores = pipeline.traffic, pipeline.stage.output_places.resources
        if any(traffic.is_in_a_long_transaction(store, pipeline.patience) for store in stores):
            busy_at = time.monotonic()  # It is at work, although nothing shows until it commits.
        if time.monotonic() - max(watch.changed_at, busy_at) <= pipeline.patience:
            return False
        time.sleep(_POLL_SECONDS)
        return pipeline.stage.inputs.acknowledged() in (None, job.size)

    patience = max(pipeline.patience, _LEAST_PATIENCE) if earlier else deadline + pipeline.patience
    wait.until(
        "the last partial batch", is_through, patience, lambda: (watch.advances, feeder.undelivered)
    )
    if feeder.undelivered:
        raise diagnosis.no_output(pipeline, "Without any fault, it did not take all of its input.")
    pipeline.stop(settle=bool(earlier))
    pipeline.names.demand_each_exists()
    return Baseline(
        [view.learnt() for view in pipeline.check.views],
        max(job.lessons.flush_delay, watch.longest_gap),
        {} if job.is_large else unjudged.survey(pipeline.spec, pipeline.stage),
    )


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
        is_overdue = time.monotonic() > began + pipeline.spec.deadline
        if len(pipeline.supervisor.exits) > 2 or is_overdue or pipeline.names.are_wrong():
            break
        if fed >= _FILTERED_ROWS and pipeline.stage.inputs.acknowledged() == fed:
            break  # It has finished with them all, so they are rows that it filters out.
    return 0.0
