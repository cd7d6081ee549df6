"""Sweeps whose faults hit the requests that pass through a proxy."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import pytest

from rig.contracts import planning
from rig.contracts.sweep import Cycle, Sweep
from rig.contracts.trial import Trial
from rig.faults import Fault
from rig.faults.wire import Action, Request, WireFault
from rig.faults.wire.request import SPECIAL_ERRORS

KEEP_REFUSING = "keep-refusing"
TORN_WRITE = "torn-write"
"""A short write to a file, and then no room for the rest."""
_REFUSALS = 12
_STALL_SECONDS = 0.05


class WireSweep(Sweep):
    """Tries each action at a sample of the requests that are wanted."""

    def __init__(
        self,
        trial: Trial,
        actions: Sequence[str],
        wanted: Callable[[Request], bool],
        sample: planning.Sample,
        known_runs: dict[Hashable, planning.CleanRun] | None = None,
    ) -> None:
        """`known_runs` is shared by sweeps of the same cycles, so that only one records them."""
        super().__init__(trial)
        self._actions, self._wanted, self._sample = actions, wanted, sample
        self._known_runs = {} if known_runs is None else known_runs
        self._first_sites: frozenset[str] = frozenset()
        self._clean = planning.CleanRun(())
        self._seen: list[Request] = []
        """The requests of the latest case."""
        if not trial.proxies:
            pytest.skip("the subject uses no server fixture, so it has no requests to aim at")

    def _requests(self) -> list[Request]:
        requests = (request for tap in self.trial.taps for request in tap.requests)
        return sorted(requests, key=lambda request: request.time)

    @contextmanager
    def _first_run(self) -> Iterator[None]:
        with self._recording():
            yield
        work = (request for request in self._clean.requests if not request.background)
        self._first_sites = frozenset(request.site for request in work)

    def _map(self, phase: str, cycle: Cycle) -> None:
        # Another check's recording is of no use if the subject gave it other names.
        key = phase, self._first_sites
        if key not in self._known_runs:
            super()._map(phase, cycle)
            self._known_runs[key] = self._clean
        self._clean = self._known_runs[key]

    @contextmanager
    def _recording(self) -> Iterator[None]:
        self._clear_proxies()
        yield
        if obstacle := self._wire_obstacle():
            self.trial.not_run(obstacle)
        checkpoints = list(self.trial.checkpoint_times)
        self._clean = planning.CleanRun(self._requests(), checkpoints, self._phase.began)

    def _try_all(self, phase: str, cycle: Cycle) -> None:
        fired: dict[Fault, bool] = {}
        for action in self._actions:
            counted = [each for each in self._clean.requests if _counts(action, each)]
            clean = self._clean._replace(requests=counted)
            wanted = [each for each in counted if each.time >= clean.began and self._wanted(each)]
            # A driver backs off before it retries a special error, which makes each case slow.
            sample = planning.each_site if action in SPECIAL_ERRORS else self._sample
            requests = sample([each for each in wanted if each.allows(_on_the_wire(action))])
            distinct = planning.prune(clean, requests, action)
            self.trial.cases_pruned += len(requests) - len(distinct)
            for request in distinct:
                fault: Fault | None = planning.aim(clean, request, action)
                while fault and fault not in fired:
                    fired[fault] = self._try(phase, cycle, fault)
                    if not fired[fault]:
                        fault = planning.widen(clean, request, fault, self._seen)
                self._note_outcome(
                    f"{action}:{request.site}",
                    fired=fault is not None and fired[fault],
                    # Whether a request has several parts may depend on the clock.
                    must_recur=not request.background and action != Action.PARTIAL_ERROR,
                )

    def _named(self, text: str) -> Fault | None:
        try:
            fault = Fault.parse(text)
        except ValueError:
            return None
        names = {request.name for request in self._clean.requests}
        known = fault.action in self._actions and _verb(fault) in names
        return fault if known and not fault.lead else None

    def _is_still_due(self, fault: Fault) -> bool:
        # If a like request has come, the aim is widened instead, to hit that one in its phase.
        return all(request.name != _verb(fault) for request in self._requests())

    @contextmanager
    def _injecting(self, fault: Fault) -> Iterator[None]:
        trial, action, phase = self.trial, fault.action, self._phase

        def in_reach(request: Request) -> bool:
            # After the phase, a request with only the verb in common belongs to other work.
            return request.time < phase.overtime_from or request.site == fault.target

        proxy = next(tap for tap in trial.taps if tap.resource == fault.resource)
        lengths: dict[str, float] = {
            Action.LATENCY: _STALL_SECONDS,
            Action.BLACK_HOLE: _STALL_SECONDS,
            Action.OUTAGE: trial.patience,
        }
        arm = partial(
            proxy.arm,
            fault.target,
            _on_the_wire(action),
            kill=trial.signal_all,
            seconds=lengths.get(action),
        )
        self._clear_proxies()
        trial.note(f"aim {fault}")
        armed = arm(
            nth=fault.nth or 1,
            when=lambda request: (
                in_reach(request) and _counts(action, request) and planning.hits(fault, request)
            ),
        )
        if action == KEEP_REFUSING:
            # A retry comes to the same site, though from another window.
            for _ in range(1, _REFUSALS):
                arm(when=lambda _: armed.request is not None)
        if action == TORN_WRITE:
            proxy.arm(fault.target, Action.ERROR, when=lambda _: armed.request is not None)
        if action in (KEEP_REFUSING, Action.OUTAGE):
            self._release_once_fired(armed, proxy.disarm)
        elif action in (Action.LATE, Action.HOLD):
            self._release_once_fired(armed, partial(self._deliver, armed))
        try:
            yield
            trial.release()
        finally:
            self._fired, self._seen = armed.fired, list(filter(in_reach, self._requests()))
            if self._fired and (hit := armed.request):
                place = f"request {hit.number} ({hit.site})" if hit.number else str(hit)
                trial.fault = armed.story(place)
            proxy.disarm()
        trial.settle()

    def _release_once_fired(self, armed: WireFault, release: Callable[[], object]) -> None:
        self.trial.on_release = lambda: (
            release() if armed.fired else self._release_once_fired(armed, release)
        )

    def _deliver(self, armed: WireFault) -> None:
        self.trial.note(f"the delayed {armed.name} reaches the server")
        try:
            armed.release(self.trial.deadline / 10)
        except TimeoutError:
            self.trial.note("it waits there for a lock")


def _verb(fault: Fault) -> str:
    return re.split("[/%]", fault.target)[0]


def _counts(action: str, request: Request) -> bool:
    """A special error is aimed at the nth of those requests at a site that can be given it."""
    return action not in SPECIAL_ERRORS or request.allows(action)


def _on_the_wire(action: str) -> str:
    return {KEEP_REFUSING: Action.ERROR, TORN_WRITE: Action.SHORT_WRITE}.get(action, action)
