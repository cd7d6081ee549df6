"""Sweeps that kill a connector at lines of its own code, where no proxy sees its requests."""

import signal
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pytest

from rig.connector.tracing import Line
from rig.contracts.planning import first_and_last
from rig.contracts.sweep import Cycle, Sweep
from rig.contracts.trial import Trial
from rig.faults import Fault
from rig.faults.wire import Action

_MOST_PAGES = 50


class LineSweep(Sweep):
    """A site is a line, such as `sink.py:40`, just before which the connector is killed."""

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial)
        self._lines: dict[Fault, Line] = {}

    @contextmanager
    def _first_run(self) -> Iterator[None]:
        self._clear_proxies()
        yield
        if self.trial.proxies and not self._wire_obstacle():
            pytest.skip("the kills are aimed at its requests instead")

    @contextmanager
    def _recording(self) -> Iterator[None]:
        self.trial.trace_next = (None,)
        traced = len(self.trial.instances)
        yield
        if not (lines := self.trial.instances[traced].lines):
            self.trial.not_run("none of the connector's code is Python that can be traced")
        namesakes = Counter(Path(file).name for file in {line.file for line in lines})
        self._lines = {}
        for line in self._sample(lines):
            name = Path(line.file).name
            site = f"{name if namesakes[name] == 1 else line.file}:{line.number}"
            self._lines[Fault(site, Action.KILL_BEFORE, line.nth)] = line

    def _sample(self, lines: Sequence[Line]) -> list[Line]:
        return first_and_last(lines, lambda line: (line.file, line.number), first=2)

    def _try_all(self, phase: str, cycle: Cycle) -> None:
        for fault in self._lines:
            fired = self._try(phase, cycle, fault)
            # Which branch runs may depend on a hash, or on the clock.
            self._note_outcome(fault.target, fired, must_recur=False)

    def _named(self, text: str) -> Fault | None:
        return next((fault for fault in self._lines if str(fault) == text), None)

    @contextmanager
    def _injecting(self, fault: Fault) -> Iterator[None]:
        self.trial.trace_next = (self._lines[fault],)
        traced = len(self.trial.instances)
        try:
            yield
        finally:
            self._fired = any(
                instance.died and instance.status == -signal.SIGKILL
                for instance in self.trial.instances[traced : traced + 1]
            )
            if self._fired:
                self.trial.fault = f"killed before {fault.target} ran for time {fault.nth}"


class PageSweep(LineSweep):
    """Kills on the second page of a batch: at lines that repeat, but not for every record."""

    def _sample(self, lines: Sequence[Line]) -> list[Line]:
        runs = Counter(line[:2] for line in lines)
        return [line for line in lines if line.nth == 2 and runs[line[:2]] <= _MOST_PAGES]
