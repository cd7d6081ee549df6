"""Watches a clean run of a cycle, then runs it again with a fault at each step that it saw."""

import signal
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import pytest

from rig.contracts.tracing import Line
from rig.contracts.trial import Trial, Violation
from rig.faults.wire import Action, Proxy, Request, WireFault

Cycle: TypeAlias = Callable[[AbstractContextManager[None]], None]
"""Runs a connector and judges the result. Faults fall inside the context that it is given."""
_Target = TypeVar("_Target")
_REFUSALS = 12
_STALL_SECONDS = 0.05
_MOST_PAGES = 50
KEEP_REFUSING = "keep-refusing"


class Sweep(ABC, Generic[_Target]):
    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self._fired = False
        self._heard = False

    def run(self, cycles: Mapping[str, Cycle]) -> None:
        only = self.trial.config.getoption("rig_case", None)
        fired: dict[str, bool] = {}
        for phase, cycle in cycles.items():
            if only and not only.startswith(f"{phase}/"):
                continue
            for target in self._targets(cycle):
                kind, nth = self.name(target)
                if only in (None, case := f"{phase}/{kind}@{nth}"):
                    self.trial.rerun_options, self._fired = [f"--rig-case={case}"], False
                    with self.trial.case():
                        cycle(self.aimed_at(target))
                    # A client that batches by the clock may not repeat its nth request.
                    if self._fired or self.must_recur(target):
                        fired[kind] = fired.get(kind, False) or self._fired
            self.trial.rerun_options = []
        if missed := [kind for kind, hit in fired.items() if not hit]:
            self.trial.not_run(f"no fault fired at {', '.join(missed)}, which did not recur")
        if only and not fired:
            self.trial.not_run(f"this check has no case {only}")
        if not fired:
            pytest.skip("the connector takes no step that this fault applies to")

    def _targets(self, cycle: Cycle) -> Sequence[_Target]:
        seen: list[_Target] = []
        # The first run creates what later ones find, so it is the second that they resemble.
        for window in (nullcontext(), self.recording(seen)):
            with self.trial.case():
                self.trial.note("a clean run, before any fault")
                cycle(window)
        return seen

    @abstractmethod
    def recording(self, seen: list[_Target]) -> AbstractContextManager[None]: ...

    @abstractmethod
    def aimed_at(self, target: _Target) -> AbstractContextManager[None]: ...

    @abstractmethod
    def name(self, target: _Target) -> tuple[str, int]:
        """The kind of step, and which occurrence of it."""

    def must_recur(self, target: _Target) -> bool:
        return True

    def wire_obstacle(self) -> str | None:
        """Why faults aimed at the requests just recorded would prove nothing."""
        trial = self.trial
        for proxy in trial.proxies:
            if proxy.unreadable:
                return f"the proxy could not read the connector's traffic: {proxy.unreadable}"
        # A connector that connects lazily makes no request as it recovers, but did as it ran.
        self._heard |= any(proxy.requests for proxy in trial.proxies)
        peers = {port for instance in trial.instances for port in instance.peers()}
        if not self._heard or any(namespace.port in peers for namespace in trial.namespaces):
            return "the connector bypasses the proxy: give it the fixture's .url, not .direct_url"
        return None

    def sample(self, targets: Sequence[_Target], first: int) -> list[_Target]:
        """Of a step that repeats, keep the first few occurrences and the last."""
        by_kind: dict[str, list[_Target]] = {}
        for target in targets:
            by_kind.setdefault(self.name(target)[0], []).append(target)
        return [t for alike in by_kind.values() for t in alike[:first] + alike[first:][-1:]]


class Aim(NamedTuple):
    proxy: Proxy
    request: Request
    action: str


def _on_the_wire(action: str) -> str:
    return Action.ERROR if action == KEEP_REFUSING else action


class WireSweep(Sweep[Aim]):
    """Tries each action at each request that is wanted."""

    def __init__(
        self,
        trial: Trial,
        actions: Sequence[str],
        wanted: Callable[[Request], bool],
        first: int = 8,
    ) -> None:
        super().__init__(trial)
        self._actions, self._wanted, self._first = actions, wanted, first
        if not trial.proxies:
            pytest.skip("the subject uses no server fixture, so it has no requests to aim at")

    def name(self, target: Aim) -> tuple[str, int]:
        return f"{target.action}/{target.request.name}", target.request.nth

    def must_recur(self, target: Aim) -> bool:
        return not target.request.background

    @contextmanager
    def recording(self, seen: list[Aim]) -> Iterator[None]:
        for proxy in self.trial.proxies:
            proxy.clear()
        yield
        if obstacle := self.wire_obstacle():
            self.trial.not_run(obstacle)
        aims = [
            Aim(proxy, request, action)
            for action in self._actions
            for proxy in self.trial.proxies
            for request in proxy.requests
            if self._wanted(request) and request.allows(_on_the_wire(action))
        ]
        seen += self.sample(aims, self._first)

    @contextmanager
    def aimed_at(self, target: Aim) -> Iterator[None]:
        trial, (proxy, request, action) = self.trial, target
        lengths: dict[str, float] = {
            Action.LATENCY: _STALL_SECONDS,
            Action.BLACK_HOLE: _STALL_SECONDS,
            Action.OUTAGE: trial.patience,
        }
        arm = partial(
            proxy.arm,
            request.name,
            _on_the_wire(action),
            kill=trial.signal_all,
            seconds=lengths.get(action),
        )
        proxy.clear()
        trial.note(f"aim {action} at {request.name} number {request.nth}")
        fault = arm(nth=request.nth)
        if action == KEEP_REFUSING:
            for later in range(1, _REFUSALS):
                arm(nth=request.nth + later)
        if action in (KEEP_REFUSING, Action.OUTAGE):
            self._relent_once_fired(fault, proxy.disarm)
        elif action in (Action.LATE, Action.HOLD):
            self._relent_once_fired(fault, partial(self._release, fault))
        try:
            yield
            trial.let_go()
        finally:
            self._fired = fault.fired
            trial.fault = str(fault) if self._fired else None
            proxy.disarm()
        trial.settle()

    def _relent_once_fired(self, fault: WireFault, relent: Callable[[], object]) -> None:
        self.trial.relent = lambda: (
            relent() if fault.fired else self._relent_once_fired(fault, relent)
        )

    def _release(self, fault: WireFault) -> None:
        self.trial.note(f"the delayed {fault.name} reaches the server")
        try:
            fault.release(self.trial.deadline / 10)
        except TimeoutError:
            self.trial.note("it waits there for a lock")


class LastRequestSweep(WireSweep):
    """For a fault that takes too long to try at every request."""

    def sample(self, targets: Sequence[Aim], first: int) -> list[Aim]:
        return list(targets[-1:])


class LineSweep(Sweep[Line]):
    """A target is a line of the connector's code, just before which it is killed."""

    def name(self, target: Line) -> tuple[str, int]:
        return f"{Path(target.file).name}:{target.number}", target.nth

    def must_recur(self, target: Line) -> bool:
        return False  # Which branch runs may depend on a hash, or on the clock.

    @contextmanager
    def recording(self, seen: list[Line]) -> Iterator[None]:
        for proxy in self.trial.proxies:
            proxy.clear()
        self.trial.trace_next = (None,)
        traced = len(self.trial.instances)
        yield
        if self.trial.proxies and not self.wire_obstacle():
            pytest.skip("the kills are aimed at its requests instead")
        if not (lines := self.trial.instances[traced].lines):
            self.trial.not_run("none of the connector's code is Python that can be traced")
        seen += self.sample(lines, first=2)

    @contextmanager
    def aimed_at(self, target: Line) -> Iterator[None]:
        self.trial.trace_next = (target,)
        traced = len(self.trial.instances)
        try:
            yield
        except Violation:
            self._judge_fired(traced, target)
            raise
        self._judge_fired(traced, target)

    def _judge_fired(self, traced: int, target: Line) -> None:
        instance = self.trial.instances[traced]
        self._fired = instance.died and instance.status == -signal.SIGKILL
        if self._fired:
            self.trial.fault = "killed before {} ran for time {}".format(*self.name(target))


class PageSweep(LineSweep):
    """Kills on the second page of a batch: at lines that repeat, but not for every record."""

    def sample(self, targets: Sequence[Line], first: int) -> list[Line]:
        runs = Counter(line[:2] for line in targets)
        return [line for line in targets if line.nth == 2 and runs[line[:2]] <= _MOST_PAGES]
