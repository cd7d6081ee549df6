"""Trials whose faults are given: a replay, a baseline, or the tries of narrowing."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rig.faults import Fault
from rig.qualify.explore.lane import Signal
from rig.qualify.explore.plan import opens_job, servers
from rig.qualify.explore.runner import Director, Runner, Running
from rig.qualify.judge.trial import TrialResult
from rig.qualify.record.history import Purpose
from rig.qualify.trial.orders import Assignment, Order
from rig.verdict import Verdict

_TRIES = 3
"""A fault that finds the subject exiting by itself has tested nothing, and is aimed anew."""


@dataclass
class Script:
    """Faults in their order. It takes a further trial where a fault needs a new job or input."""

    faults: Sequence[Fault] = ()
    without: frozenset[str] = frozenset()
    """Features of the input to leave out."""
    results: list[TrialResult] = field(default_factory=list)
    returned: object = None
    over: bool = False


class Scripts(Director):
    """Runs scripts side by side, until all are over or `enough` is true."""

    def __init__(
        self,
        runner: Runner,
        scripts: Sequence[Script],
        purpose: Purpose,
        enough: Callable[[], bool] = lambda: False,
    ) -> None:
        self._runner, self._purpose, self._enough = runner, purpose, enough
        self._waiting = deque((script, deque(script.faults)) for script in scripts)
        self._starting: tuple[Script, deque[Fault]] | None = None
        self._running: dict[int, tuple[Script, deque[Fault]]] = {}
        self._tries: dict[int, int] = {}

    def next_order(self) -> Order | None:
        runner = self._runner
        if not self._waiting or self._enough() or not runner.has_room():
            return None
        self._starting = script, left = self._waiting.popleft()
        private = frozenset[str]().union(*map(servers, left))
        first = self._assign(left[0]) if left else None
        return Order(self._purpose, runner.limits, first, private, script.without)

    def started(self, trial: Running) -> None:
        assert self._starting
        self._running[trial.number] = self._starting

    def answer(self, trial: Running) -> Assignment | Signal:
        _, left = self._running[trial.number]
        return self._assign(left[0]) if left and not opens_job(left[0]) else Signal.FINISH

    def tried(self, trial: Running, assignment: Assignment, why_not: str | None) -> None:
        script, left = self._running[trial.number]
        if why_not is None:
            return
        tries = self._tries[id(script)] = self._tries.get(id(script), 0) + 1
        waited_in_vain = any(record.unreached for record in trial.records[-1:])
        if not why_not or tries == _TRIES or (waited_in_vain and None in assignment.periods[-1:]):
            left.popleft()
            self._tries[id(script)] = 0

    def ended(self, trial: Running, result: TrialResult, returned: object) -> None:
        script, left = self._running.pop(trial.number)
        script.results.append(result)
        script.returned = returned
        script.over = not left or result.verdict is not Verdict.PASS
        if not script.over:
            self._waiting.appendleft((script, left))
        if self._enough():
            self._runner.cancel(list(self._runner.running.values()))

    def _assign(self, fault: Fault) -> Assignment:
        return Assignment(fault, self._runner.sites.periods(fault))
