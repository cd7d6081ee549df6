"""Watches a clean run of a cycle, then runs it again with a fault at each step that it saw."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import NoReturn

import pytest

from rig.contracts.phase import Phase
from rig.contracts.trial import Trial
from rig.faults import Fault

type Cycle = Callable[[Phase], None]
"""Runs a connector and judges the result. Faults fall inside the phase that it is given."""


class Sweep(ABC):
    """A case is a phase and a fault, and is written `run/kill-after:postgres.COMMIT/orders`."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self._fired = False
        """Whether the fault of the latest case happened."""
        self._phase = Phase(nullcontext())
        """That of the latest cycle."""
        self._heard = False
        self._reached: dict[str, bool] = {}
        """For each action at each step, whether any of its cases fired."""

    def run(self, cycles: Mapping[str, Cycle]) -> None:
        only = self.trial.config.getoption("rig_case", None)
        wanted_phase, _, wanted_fault = (only or "").partition("/")
        # A slash may stand for the colon after the action.
        wanted_fault = re.sub(r"^([a-z-]+)/", r"\1:", wanted_fault)
        phases = [phase for phase in cycles if not only or phase == wanted_phase]
        if phases:
            # The first run creates what later ones find, so it is the second that they resemble.
            self._run_clean(cycles[phases[0]], self._first_run())
        for phase in phases:
            self._map(phase, cycles[phase])
            if not only:
                self._try_all(phase, cycles[phase])
            elif (fault := self._named(wanted_fault)) and self._try(phase, cycles[phase], fault):
                return
        if only:
            self.trial.not_run(f"this check has no case {only}")
        if missed := [step for step, fired in self._reached.items() if not fired]:
            self.trial.not_run(f"no fault fired at {', '.join(missed)}, which did not recur")
        if not self._reached:
            self._skip_for_lack_of_steps()

    def _skip_for_lack_of_steps(self) -> NoReturn:
        pytest.skip("the connector takes no step that this fault applies to")

    def _map(self, phase: str, cycle: Cycle) -> None:
        self._run_clean(cycle, self._recording())

    @abstractmethod
    def _first_run(self) -> AbstractContextManager[None]:
        """Watch the run that warms the store, and skip the check if it shows nothing to aim at."""

    @abstractmethod
    def _recording(self) -> AbstractContextManager[None]:
        """Note the steps that the connector takes."""

    @abstractmethod
    def _try_all(self, phase: str, cycle: Cycle) -> None:
        """Try the faults that the recording calls for."""

    @abstractmethod
    def _named(self, text: str) -> Fault | None:
        """The fault that is spelt so, if it is one that this sweep can inject."""

    @abstractmethod
    def _injecting(self, fault: Fault) -> AbstractContextManager[None]:
        """Arm the fault, and set `_fired` at the end."""

    def _is_still_due(self, fault: Fault) -> bool:
        """Whether the step that the fault is aimed at may yet come, though its phase is over."""
        return False

    def _run_clean(self, cycle: Cycle, window: AbstractContextManager[None]) -> None:
        self.trial.rerun_options = []
        with self.trial.case():
            self.trial.note("a clean run, before any fault")
            self._phase = Phase(window)
            cycle(self._phase)

    def _try(self, phase: str, cycle: Cycle, fault: Fault) -> bool:
        self.trial.rerun_options, self._fired = [f"--rig-case={phase}/{fault}"], False
        try:
            with self.trial.case():
                self._phase = Phase(self._injecting(fault), partial(self._is_still_due, fault))
                cycle(self._phase)
        finally:
            self.trial.cases_run += self._fired
        return self._fired

    def _note_outcome(self, step: str, fired: bool, must_recur: bool) -> None:
        # A client that batches by the clock may not repeat its nth request, so any one will do.
        if fired or must_recur:
            self._reached[step] = self._reached.get(step, False) or fired

    def _clear_proxies(self) -> None:
        for tap in self.trial.taps:
            tap.clear()

    def _wire_obstacle(self) -> str | None:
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
