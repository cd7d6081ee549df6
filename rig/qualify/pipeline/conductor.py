"""Runs one trial of a pipeline, in the process of its lane."""

from dataclasses import dataclass, replace

from rig.qualify.explore.lane import Lane
from rig.qualify.pipeline.baseline import Baseline, run_baseline
from rig.qualify.pipeline.subject import Pipeline
from rig.qualify.record.history import Purpose
from rig.qualify.spec.job import Job
from rig.qualify.spec.spec import Spec
from rig.qualify.trial.loop import Trial


@dataclass(frozen=True)
class PipelineConductor:
    spec: Spec
    job: Job
    own: frozenset[str] = frozenset()
    """The resources for which each trial starts a server of its own."""

    def __call__(self, lane: Lane) -> Baseline | None:
        order = lane.order
        spec = replace(self.spec, skip=[*self.spec.skip, *order.without])
        is_baseline = order.purpose is Purpose.BASELINE
        pipeline = Pipeline(spec, self.job, lane, self.own, judged=not is_baseline)
        trial = Trial(pipeline, lane.folder, lane, order.limits)
        if not is_baseline:
            trial.run(order.first)
            return None
        try:
            return run_baseline(pipeline)
        finally:
            pipeline.save(complete=False, seen_early=False)
