"""Walks the plan within the budget, and records each fault and whatever is left out."""

import dataclasses
import random
import time
from collections import deque
from collections.abc import Iterator

from msgspec.structs import replace

from rig.faults.processes import FaultNotProven
from rig.qualify import phases
from rig.qualify.injection import Injection, NotMade
from rig.qualify.plan import AT_SERVERS, COLD, Step, at_random, systematic
from rig.qualify.result import FaultRecord, Uncovered
from rig.qualify.traffic import Traffic
from rig.qualify.trial import Context, Trial
from rig.servers.discovery import names

_MOST_MISSES = 3
_FAULTS_PER_ABORT = 4


class Schedule:
    def __init__(self, context: Context, traffic: Traffic) -> None:
        self._options, self._folder, self._pool = context.options, context.folder, context.pool
        self._traffic = traffic
        self._chance = random.Random(self._options.seed)
        self._planned: deque[Step] = deque()
        self._random: Iterator[Step] = iter(())
        self._proven: list[Step] = []
        self._began: float | None = None
        self._number = self._misses = 0
        self.drawn = False
        self.in_trial: list[str] = []
        """The faults that have fired in the latest trial."""

    def draw(self) -> None:
        """Make the plan, once the pipeline's requests are known."""
        options, self.drawn = self._options, True
        stores = list(dict.fromkeys([options.to, "kafka"]))
        if options.to not in names("rig.faults.wire.dialects"):
            stores.remove(options.to)
            self._folder.record(Uncovered(f"faults aimed at {options.to}", "it has no proxy"))
        if options.replay is not None:
            self._planned += [Step.parse(name, stores) for name in options.replay]
            return
        left_out: dict[str, list[Step]] = {}
        for step in systematic(self._traffic, stores, options.instances, options.budget is None):
            if why := self._objection(step):
                left_out.setdefault(why, []).append(step)
            else:
                self._planned.append(step)
        for why, steps in left_out.items():
            kinds = ", ".join(dict.fromkeys(step.kind for step in steps))
            self._folder.record(Uncovered(kinds, why))
        if options.instances == 1:
            self._folder.record(Uncovered("rebalance", "it needs --instances 2 or more"))
        self._random = at_random(self._proven, self._traffic, options.seed)

    def upcoming(self) -> Step | None:
        spent = self._began and time.monotonic() - self._began >= self._options.seconds
        if spent and self._number and not self._misses:
            return next((step for step in self._planned if step.essential), None)
        if not self._planned and (step := next(self._random, None)):
            self._planned.append(step)
        return self._planned[0] if self._planned else None

    def run(self, trial: Trial) -> None:
        """Inject until the plan ends, the output shows a defect, or a new trial is needed."""
        self._began = self._began or time.monotonic()
        self.in_trial = []
        while (step := self.upcoming()) and not trial.broken and not trial.exhausted:
            if step.kind in COLD and trial.supervisor.starts:
                # The new job that it needs must not find the budget spent.
                self._planned[self._planned.index(step)] = dataclasses.replace(step, essential=True)
                return
            self._folder.phase(f"injecting {step}")
            if self._number % _FAULTS_PER_ABORT == _FAULTS_PER_ABORT - 1:
                trial.abort_input()
            self._inject(trial, step)

    def close(self, why: str) -> None:
        kinds: dict[str, list[str]] = {}
        for step in self._planned:
            if step not in self._proven and step.nth == 1:
                kinds.setdefault(step.kind, []).append(step.target)
        tried = {step.kind for step in self._proven}
        left = [f"{k} (at {', '.join(t)})" if k in tried else k for k, t in kinds.items()]
        if left:
            self._folder.record(Uncovered(", ".join(left), why))

    def _objection(self, step: Step) -> str | None:
        options = self._options
        if step.kind in options.skip or (options.only and step.kind not in options.only):
            return "left out by --only or --skip"
        if step.kind == "wipe-state" and not (options.wipe_state or options.only):
            return "it needs --wipe-state"
        if step.kind in AT_SERVERS and not self._pool.server(step.target).controllable:
            return f"the {step.target} server is yours"
        return None

    def _inject(self, trial: Trial, step: Step) -> None:
        injection = Injection(trial, self._traffic, step, self._chance)
        try:
            fired, proof = True, injection.run()
        except FaultNotProven as error:
            fired, proof = False, str(error)
        except NotMade:
            if trial.broken or (trial.exhausted and self.in_trial):
                return  # It stays in the plan, for the next trial if there is one.
            fired, proof = False, f"the pipeline worked on without sending {step.target}"
            if self._options.replay is None:
                self._planned.remove(step)
                self._folder.record(Uncovered(str(step), proof))
                return
            self._misses = _MOST_MISSES - 1
        # A fault that found the pipeline exiting by itself has tested nothing, and is aimed anew.
        # Its record is then replaced, since it has the same number.
        number, self._misses = self._number + 1, 0 if fired else self._misses + 1
        if self._misses in (0, _MOST_MISSES):
            self._planned.remove(step)
            self._number, self._misses = number, 0
        record = FaultRecord(
            number=number,
            at=injection.at,
            name=str(step),
            kind=step.kind,
            target=step.target,
            fired=fired,
            at_risk=injection.exposed > 0,
            proof=self._pool.redact(proof),
            lasted=round(self._folder.now() - injection.at, 3),
        )
        self._folder.record(record)
        if fired:
            self._proven.append(step)
            self.in_trial.append(str(step))
        if (seconds := phases.recover(trial, str(step))) is not None:
            self._folder.record(replace(record, recovery=round(seconds, 3)))
            if step.kind.startswith("kill"):
                trial.usual_recovery = max(trial.usual_recovery, seconds)
