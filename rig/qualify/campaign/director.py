"""Gives a campaign's one trial its faults, until the campaign is long enough."""

from collections.abc import Callable, Iterator
from random import Random

from rig.faults import Fault
from rig.qualify.campaign.options import Options
from rig.qualify.campaign.plan import Weights, plan
from rig.qualify.explore.lane import Signal
from rig.qualify.explore.plan import servers
from rig.qualify.explore.runner import Director, Running
from rig.qualify.judge.trial import TrialResult
from rig.qualify.record.folder import Folder
from rig.qualify.record.history import Entry, Inapplicable, Problem, Purpose, Sample, Uncovered
from rig.qualify.trial.orders import Assignment, Limits, Order
from rig.verdict import Verdict


class CampaignDirector(Director):
    def __init__(
        self, faults: Weights, options: Options, folder: Folder, is_stopped: Callable[[], bool]
    ) -> None:
        self._faults, self._options, self._folder = dict(faults), options, folder
        self._is_stopped, self._chance = is_stopped, Random(options.seed)
        self._plan: Iterator[Fault] | None = None
        self._has_started = False
        self._due: float | None = None
        self._began = 0.0
        self._given = self._fed = 0

    def next_order(self) -> Order | None:
        if self._has_started:
            return None
        self._has_started = True
        self._folder.phase("starting the job")
        private = frozenset[str]().union(*map(servers, self._faults))
        return Order(Purpose.VERDICT, Limits(self._options.deadline), private=private)

    def hear(self, trial: Running, entry: Entry) -> None:
        match entry:
            case Sample():
                self._fed = entry.fed
            case Inapplicable() if self._faults.pop(Fault.parse(entry.name), None):
                self._folder.record(Uncovered(entry.name, entry.why))

    def answer(self, trial: Running) -> Assignment | Signal | None:
        folder, now = self._folder, self._folder.now()
        trial.forget_records()
        if self._plan is None:  # By now the trial has said which faults do not apply.
            self._plan, self._began = plan(self._faults, self._options.seed), now
            folder.phase("trying each kind of fault")
        if not self._faults or self._is_long_enough(now):
            return self._finish()
        if self._is_stopped():
            folder.record(Problem(now, Verdict.INCONCLUSIVE, "It was stopped early."))
            return self._finish()
        if self._due is None:
            self._due = now + self._chance.uniform(0, 2 * self._options.gap)
        if now < self._due:
            return None
        if self._given == len(self._faults):
            folder.phase("drawing faults at random")
        self._given, self._due = self._given + 1, None
        return Assignment(next(self._plan))

    def ended(self, trial: Running, result: TrialResult, returned: object) -> None:
        pass

    def _is_long_enough(self, now: float) -> bool:
        options = self._options
        has_faults = self._given >= max(options.faults, len(self._faults))
        return has_faults and self._fed >= options.events and now - self._began >= options.duration

    def _finish(self) -> Signal:
        self._folder.phase("letting the job finish")
        return Signal.FINISH
