"""Runs trials in lanes, for one director after another."""

import math
import statistics
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import cast

import psutil

from rig.qualify.explore.lane import CANCEL_SECONDS, Done, Signal
from rig.qualify.explore.lanes import Lanes
from rig.qualify.explore.load import Load, cores
from rig.qualify.explore.sitemap import SiteMap
from rig.qualify.judge.trial import TrialResult
from rig.qualify.record.folder import RunFolder
from rig.qualify.record.history import (
    Cancelled,
    Entry,
    FaultRecord,
    InputClosed,
    Profile,
    TrialStarted,
)
from rig.qualify.trial.orders import Assignment, Limits, Order

_POLL_SECONDS = 0.05
_WAITING_SECONDS = 1.5
"""About how long a trial waits, without using the CPU, for each fault."""
_LANE_BYTES = 150 << 20


@dataclass
class Running:
    """What the run knows of a trial that has not ended."""

    number: int
    order: Order
    assignment: Assignment | None
    """The fault that it is working on."""
    ready_since: float | None = None
    """Since when it has been waiting for another."""
    finishing: bool = False
    cancelled: bool = False
    overlapped: bool = False
    """Whether it has ever run beside another trial."""
    records: list[FaultRecord] = field(default_factory=list)
    closed: int = 0
    """How many of the records belong to earlier assignments."""

    def forget_records(self) -> None:
        """Between two faults, a director of an endless trial calls this to bound its memory."""
        self.records, self.closed = [], 0


class Director(ABC):
    """Decides what the trials do. Its methods are called from one thread, and must not wait."""

    @abstractmethod
    def next_order(self) -> Order | None:
        """A trial to start now. If there is none and none is running, the director is done."""

    @abstractmethod
    def answer(self, trial: Running) -> Assignment | Signal | None:
        """What a ready trial is to do: a fault, FINISH, or None to go on undisturbed for now."""

    def started(self, trial: Running) -> None:  # noqa: B027
        pass

    def hear(self, trial: Running, entry: Entry) -> None:  # noqa: B027
        pass

    def tried(self, trial: Running, assignment: Assignment, why_not: str | None) -> None:  # noqa: B027
        """A fault has fired, or `why_not` says why it has not. None means that it had no chance."""

    @abstractmethod
    def ended(self, trial: Running, result: TrialResult, returned: object) -> None: ...


class Runner:
    def __init__(
        self,
        lanes: Lanes,
        folder: RunFolder,
        sites: SiteMap,
        limits: Limits,
        fixed_lanes: int | None,
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        self._lanes, self.folder, self.sites, self.limits = lanes, folder, sites, limits
        self.fixed_lanes, self.now = fixed_lanes, now
        self.running: dict[int, Running] = {}
        self.results: dict[int, TrialResult] = {}
        self.profile = Profile()
        """The most that any trial has seen the subject need."""
        self.most_at_once = 0
        self._count = 0
        self._load = Load()
        self._memory = psutil.virtual_memory().available

    @property
    def lanes(self) -> int:
        """Enough trials to keep the cores busy while most of them wait, if the memory allows."""
        if self.fixed_lanes:
            return self.fixed_lanes
        if self.profile.fixed or not self.profile.memory:
            return 1
        working = max(self.profile.start_cpu, 0.1)
        # Not the longest period: a crowd makes it longer, which would then call for a larger crowd.
        periods = [site.period for site in self.sites if site.steady and site.lasting]
        waiting = _WAITING_SECONDS + statistics.median_high(periods or [0]) / 2
        busy = math.ceil(cores() * (working + waiting) / working)
        return min(busy, self._load.most_lanes, self._fit_in_memory())

    @property
    def is_crowded(self) -> bool:
        """Whether more trials are at work than the machine has turned out to bear."""
        return not self.fixed_lanes and self._working > self._load.most_lanes

    @property
    def _working(self) -> int:
        """A trial that is finishing only waits for late output, which takes no CPU."""
        return sum(not trial.finishing for trial in self.running.values())

    def has_room(self) -> bool:
        lanes, running = self.lanes, self.running.values()
        if self.fixed_lanes or lanes == 1:
            return len(running) < lanes
        return self._working < lanes and len(running) < min(2 * lanes, self._fit_in_memory())

    def run(self, director: Director) -> None:
        try:
            while True:
                while order := director.next_order():
                    director.started(self._start(order))
                if not self.running:
                    return
                self._listen(director)
                self._answer(director)
        except BaseException:
            self.cancel(list(self.running.values()))
            self._drain()
            raise

    def cancel(self, trials: list[Running]) -> None:
        if trials := [trial for trial in trials if not trial.cancelled]:
            for trial in trials:
                trial.cancelled = trial.finishing = True
                self._lanes.tell(trial.number, Signal.CANCEL)
            self.folder.record(Cancelled([trial.number for trial in trials]))

    def _fit_in_memory(self) -> int:
        return max(1, int(self._memory / 2 / (1.5 * self.profile.memory + _LANE_BYTES)))

    def _start(self, order: Order) -> Running:
        self._count += 1
        self.folder.trial(self._count).make()
        self.folder.record(TrialStarted(self.folder.now(), self._count, order.purpose))
        self._lanes.start(self._count, replace(order, known=self.profile))
        trial = self.running[self._count] = Running(self._count, order, order.first)
        for other in self.running.values():
            other.overlapped |= len(self.running) > 1
        self.most_at_once = max(self.most_at_once, self._working)
        return trial

    def _listen(self, director: Director) -> None:
        for number, message in self._lanes.messages(_POLL_SECONDS):
            trial = self.running[number]
            if isinstance(message, Done):
                del self.running[number]
                if message.error or not message.result:
                    raise message.error or ChildProcessError
                self.results[number] = message.result
                self._close_assignment(trial, director, ended=True)
                director.ended(trial, message.result, message.returned)
            elif message is Signal.READY:
                self._close_assignment(trial, director, ended=False)
                trial.ready_since = self.now()
            else:
                self._hear(trial, cast(Entry, message))
                director.hear(trial, cast(Entry, message))
                if isinstance(message, InputClosed):
                    self._close_assignment(trial, director, ended=True)
                    trial.finishing = True

    def _answer(self, director: Director) -> None:
        for trial in list(self.running.values()):
            if trial.ready_since is not None and not trial.finishing:
                if (answer := director.answer(trial)) is None:
                    continue
                trial.ready_since = None
                trial.assignment = answer if isinstance(answer, Assignment) else None
                trial.finishing = answer is Signal.FINISH
                self._lanes.tell(trial.number, answer)

    def _hear(self, trial: Running, entry: Entry) -> None:
        self.sites.hear(entry)
        if isinstance(entry, FaultRecord):
            trial.records = [*(r for r in trial.records if r.number != entry.number), entry]
            if entry.recovery is not None:
                self._load.note_recovery(entry.recovery, self._working)
        elif isinstance(entry, Profile):
            self.profile = _larger(self.profile, entry)
        if self.folder.listener:
            self.folder.listener(entry, trial.number)

    def _close_assignment(self, trial: Running, director: Director, ended: bool) -> None:
        if not (assignment := trial.assignment):
            return
        trial.assignment = None
        links = {str(link) for link in assignment.fault.chain}
        own = [record for record in trial.records[trial.closed :] if record.name in links]
        last, trial.closed = own[-1] if own else None, len(trial.records)
        if last and last.name == str(assignment.fault) and last.fired:
            why_not = "" if last.at_risk else "no data was at risk when it fired"
        elif last and not last.fired:
            why_not = last.proof
        elif ended and (trial.records or trial.cancelled):
            why_not = None
        else:
            why_not = "the trial ended before it could fire"
        director.tried(trial, assignment, why_not)

    def _drain(self) -> None:
        """Let cancelled trials write down what they have seen."""
        deadline = self.now() + CANCEL_SECONDS
        while self.running and self.now() < deadline:
            for number, message in self._lanes.messages(_POLL_SECONDS):
                if isinstance(message, Done):
                    del self.running[number]
                    self.results |= {number: message.result} if message.result else {}


def _larger(old: Profile, new: Profile) -> Profile:
    return Profile(
        start_cpu=old.start_cpu or new.start_cpu,
        memory=max(old.memory, new.memory),
        rate=max(old.rate, new.rate),
        fell_behind=old.fell_behind or new.fell_behind,
        fixed=sorted({*old.fixed, *new.fixed}),
        lakehouses=sorted({*old.lakehouses, *new.lakehouses}),
        blind=old.blind or new.blind,
    )
