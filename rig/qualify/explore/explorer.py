"""Maps a pipeline's sites and injects faults at them, until nothing is new.

State:     the site map, which every trial adds to; the ledger of what each case has come to; and
           the case that each trial is working on.
Invariant: the plan is a pure function of the site map, so a site that is first seen under a fault
           joins it at once, with that fault as its lead-in. No case is in two trials at a time.
Stopping:  no case is open, and one instance has run undisturbed for long enough: until the
           pipeline has been seen to resume from a position of its own, or up to the deadline.
           A defect, or trouble in any trial, stops it sooner.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from rig.faults import Fault
from rig.qualify.catalogue.crashes import KillAfter
from rig.qualify.catalogue.family import Case, Key
from rig.qualify.catalogue.recovery import Backlog
from rig.qualify.explore.lane import Signal
from rig.qualify.explore.ledger import Ledger
from rig.qualify.explore.load import cores
from rig.qualify.explore.plan import Scope, opens_job, repeats, servers, urgency
from rig.qualify.explore.runner import Director, Runner, Running
from rig.qualify.judge.trial import TrialResult
from rig.qualify.record.history import (
    CasesLeft,
    Coverage,
    Entry,
    FaultRecord,
    Inapplicable,
    Overtaken,
    Profile,
    Purpose,
    Resumed,
    SiteSeen,
    Stall,
    WindowSeen,
)
from rig.qualify.trial.orders import Assignment, Order
from rig.verdict import Verdict

_FAULTS_PER_TRIAL = 20
"""A short trial has a small output, which is cheap to watch, and few faults to narrow."""
_HEAD_START_SECONDS = 1.5
"""The first trial has the machine to itself for so long, since the plainest bugs show at once."""
_PACE_SECONDS = 3
"""It takes so long to see whether a pipeline keeps up, which decides the size of a backlog."""
_IDLE_TRIALS = 3
_QUICK_SECONDS = 5
_PLANNING_SECONDS = 0.003
"""For each open case, how long the plan may lag behind the site map."""
_PROBE = Case(Key("kill", ""))


@dataclass(frozen=True)
class Goals:
    scope: Scope
    budget: float | None = None
    watch: float = 0.0
    must_resume: bool = False


class Explorer(Director):
    def __init__(self, runner: Runner, goals: Goals) -> None:
        self._runner, self._goals, self._now = runner, goals, runner.now
        self._ledger = Ledger(runner.sites, goals.scope)
        self._open: list[tuple[Case, Fault]] | None = None
        self._cases: dict[int, Case] = {}
        self._cut_short: dict[int, Fault] = {}
        self._starting: Case | None = None
        self._repeats: Iterator[Case] | None = None
        self._ready_at: float | None = None
        self._first_fault_at: float | None = None
        self._last_start = self._watched = self._planned_at = 0.0
        self._has_new_sites = False
        self._watcher: int | None = None
        self._watchers = 0
        self._resumed = self._probed = False
        self._holders: dict[str, int] = {}
        self.trials: list[Running] = []
        self.stopped = ""
        """Why it has stopped early."""
        self.collision = ""
        """Why it seems that the trials have disturbed each other."""

    def coverage(self) -> Coverage:
        cells = self._ledger.cells(self.stopped or "the budget was spent")
        return Coverage(cells, round(self._watched, 1), self._runner.most_at_once)

    # Starting trials.

    def next_order(self) -> Order | None:
        runner, self._starting = self._runner, None
        order = Order(Purpose.VERDICT, runner.limits)
        if self.stopped or (runner.running and not self._may_start_another()):
            return None
        if not self.trials:
            return order
        is_watched = self._watcher in runner.running or self._watchers >= 2
        free = self._cases_for_a_new_trial()
        if self._must_watch() and not is_watched and (runner.lanes > 1 or not free):
            return order
        # A trial that is running can take most cases, but not those that need a new one.
        if choice := next((found for found in free if self._needs_new_trial(found[1])), None):
            self._starting, fault = choice
        elif free and not any(self._takes_faults(trial) for trial in self._idle()):
            self._starting, fault = free[0]
        elif not free and not self._idle() and (repeat := self._repeat()):
            self._starting, fault = repeat
        else:
            return None
        return replace(order, first=self._assign(fault), private=servers(fault))

    def started(self, trial: Running) -> None:
        if self._starting:
            self._cases[trial.number] = self._starting
        elif self.trials:
            self._watcher, self._watchers = trial.number, self._watchers + 1
        self.trials.append(trial)
        self._last_start = self._now()

    def _cases_for_a_new_trial(self) -> list[tuple[Case, Fault]]:
        """A server takes long to start, so the trial that has it gets all the faults at it."""
        owners = [trial for trial in self._runner.running.values() if not trial.finishing]
        owned = {name for trial in owners for name in trial.order.private}
        return [(case, way) for case, way in self._free_cases() if owned.isdisjoint(servers(way))]

    def _may_start_another(self) -> bool:
        runner, now = self._runner, self._now()
        if self._ready_at is None or not runner.has_room():
            return False
        has_survived = len(self.trials[0].records) > 1
        if not has_survived and now - self._ready_at < _HEAD_START_SECONDS:
            return False
        return now - self._last_start >= runner.profile.start_cpu / cores() / 2

    def _is_mapped(self) -> bool:
        """Whether the steady work has been seen, and not just a heartbeat."""
        effects = [site for site in self._runner.sites if site.lasting]
        of_rows = [site for site in effects if site.writes_rows]
        return any(site.steady for site in of_rows or effects)

    # Keeping trials at work.

    def answer(self, trial: Running) -> Assignment | Signal | None:
        now = self._now()
        self._ready_at = self._ready_at or now
        self._watched = max(self._watched, now - (trial.ready_since or now))
        if self.stopped:
            return Signal.FINISH
        if not self._is_mapped() and now - self._ready_at < _HEAD_START_SECONDS:
            return None  # What it has done so far may be its start-up.
        if self._runner.is_crowded and trial.records and trial.number != self._watcher:
            return Signal.FINISH
        free = self._free_cases()
        if self._takes_faults(trial) and not self._should_make_room(trial):
            fits = [found for found in free if self._fits(found[1], trial)]
            fits.sort(key=lambda found: not servers(found[1]))
            if choice := next(iter(fits), None) or (None if free else self._repeat()):
                self._cases[trial.number] = choice[0]
                return self._assign(choice[1])
        if self._is_last_chance_to_resume(trial, free):
            self._probed, self._cases[trial.number] = True, _PROBE
            kill = Fault("", "kill")
            is_unwanted = self._goals.scope.objection(_PROBE, kill)
            return self._assign((self._quick_crash() if is_unwanted else None) or kill)
        if self._should_wait(trial, free):
            return None
        if self._is_old_and_uncrashed(trial) and (crash := self._quick_crash()):
            # The other trials crash young jobs. What has piled up in an old one may matter too.
            self._cases[trial.number] = _PROBE
            return self._assign(crash)
        return Signal.FINISH

    def _is_old_and_uncrashed(self, trial: Running) -> bool:
        if trial.number == self._watcher:
            return not trial.records
        return bool(trial.records) and trial.records[-1].kind == Backlog.name

    def _quick_crash(self) -> Fault | None:
        done = (
            case.ways[0] for case in self._ledger.done_cases() if case.key.family == KillAfter.name
        )
        quick = (way for way in done if (self._runner.sites.periods(way)[-1] or 0) < _QUICK_SECONDS)
        return next((way for way in quick if not way.lead), None)

    def _takes_faults(self, trial: Running) -> bool:
        has_room = len(trial.records) < _FAULTS_PER_TRIAL or self._runner.lanes == 1
        return has_room and (trial.number != self._watcher or self._runner.lanes == 1)

    def _should_make_room(self, trial: Running) -> bool:
        """Or the cases that need a new trial would all be left until last."""
        runner, waiting = self._runner, self._cases_for_a_new_trial()
        if runner.lanes == 1 or trial.order.private or len(trial.records) < 3 or runner.has_room():
            return False
        is_room_coming = runner.fixed_lanes and any(t.finishing for t in runner.running.values())
        return bool(waiting) and self._needs_new_trial(waiting[0][1]) and not is_room_coming

    def _should_wait(self, trial: Running, free: list[tuple[Case, Fault]]) -> bool:
        oldest = sorted(self._idle(), key=lambda other: other.ready_since or 0)
        if self._must_watch() and trial is oldest[0]:
            return True
        if trial.number == self._watcher:  # The longer it runs, the slower the cycles that it sees.
            return self._runner.lanes > 1 and (bool(free) or self._may_repeat())
        if free or not self._takes_faults(trial):
            return False  # Its lane is wanted for a trial of another kind.
        # The faults under way, or a slow cycle, may yet bring new sites.
        expects_more = bool(self._cases) or self._awaits_resumption() or bool(self._open_cases())
        return expects_more and trial in oldest[:_IDLE_TRIALS]

    def _must_watch(self) -> bool:
        return self._watched < self._goals.watch or self._awaits_resumption()

    def _awaits_resumption(self) -> bool:
        return self._goals.must_resume and not self._resumed and not self._probed

    def _is_last_chance_to_resume(self, trial: Running, free: list[tuple[Case, Fault]]) -> bool:
        """It may have recorded its position where the rig cannot see, which only a kill shows."""
        undisturbed = self._now() - (trial.ready_since or 0)
        is_due = undisturbed >= self._runner.limits.deadline
        # In one lane, the free cases are waiting for this very trial to end.
        return is_due and self._awaits_resumption() and (not free or self._runner.lanes == 1)

    def _idle(self) -> list[Running]:
        running = self._runner.running.values()
        return [trial for trial in running if trial.ready_since is not None and not trial.finishing]

    # Choosing cases.

    def _open_cases(self) -> list[tuple[Case, Fault]]:
        is_spent = self._is_budget_spent()
        cases = [(case, way) for case, way in self._open or () if case.essential or not is_spent]
        # A large plan is dear to make, and while much of it is open, new sites are in no hurry.
        is_due = self._now() - self._planned_at >= _PLANNING_SECONDS * len(cases)
        if self._open is None or (self._has_new_sites and is_due):
            self._open = sorted(self._ledger.open_cases(), key=lambda found: urgency(*found))
            self._planned_at, self._has_new_sites = self._now(), False
            cases = self._open_cases()
            if listener := self._runner.folder.listener:
                listener(CasesLeft(len(cases)), 0)
        return cases

    def _free_cases(self) -> list[tuple[Case, Fault]]:
        """The open cases that nobody is working on, and that need not wait for any other."""
        cases = self._open_cases()
        taken = {case.key for case in self._cases.values()}
        pending = taken | {case.key for case, _ in cases}
        knows_pace = self._now() - (self._ready_at or 0) >= _PACE_SECONDS
        return [
            (case, way)
            for case, way in cases
            if case.key not in taken and pending.isdisjoint(case.waits_for)
            if knows_pace or case.key.family != Backlog.name or not self._runner.running
        ]

    def _is_budget_spent(self) -> bool:
        if (budget := self._goals.budget) is None:
            return False
        began = self._first_fault_at
        # The first fault is always made, so that even a narrow run has one.
        return began is not None and self._now() - began >= budget

    def _may_repeat(self) -> bool:
        return self._goals.budget is not None and not self._is_budget_spent()

    def _repeat(self) -> tuple[Case, Fault] | None:
        """What is left of a budget goes to the same faults at other moments."""
        if not self._may_repeat():
            return None
        for _ in range(2):
            if case := next(self._repeats or iter(()), None):
                return case, case.ways[0]
            self._repeats = repeats(self._ledger.done_cases(), self._runner.folder.setup.seed)
        return None

    def _assign(self, fault: Fault) -> Assignment:
        self._first_fault_at = self._first_fault_at or self._now()
        return Assignment(fault, self._runner.sites.periods(fault), self._runner.limits)

    # Learning from trials.

    def hear(self, trial: Running, entry: Entry) -> None:
        match entry:
            case FaultRecord() | Inapplicable():
                self._ledger.hear(entry)
                self._open = None
            case SiteSeen() | WindowSeen() | Overtaken():
                self._has_new_sites = True
            case Resumed():
                self._resumed = True
            case Stall():
                self._runner.limits = replace(self._runner.limits, stalls_are_known=True)
            case Profile():
                self._check_for_collision(trial, entry)

    def tried(self, trial: Running, assignment: Assignment, why_not: str | None) -> None:
        self._cases.pop(trial.number, None)
        if why_not is None:
            self._cut_short[trial.number] = assignment.fault
        if why_not:
            self._ledger.miss(assignment.fault, why_not)
            self._open = None

    def ended(self, trial: Running, result: TrialResult, returned: object) -> None:
        if trial.cancelled or self.stopped:
            return
        fault = self._cut_short.pop(trial.number, None)
        if fault and result.known and {*result.suspects[-1:]} & {*map(str, fault.chain)}:
            self.hear(trial, Inapplicable(str(fault), "its lead-in brings about a known finding"))
        if result.never_worked and trial.overlapped and self._ready_at is not None:
            self._collide("a second copy of it did not start while the first was running")
        elif result.forbidden:
            self._stop("the run ended at its first defect")
        elif result.problems or result.is_stuck or result.verdict is Verdict.INCONCLUSIVE:
            self._stop("the run was cut short")

    def _check_for_collision(self, trial: Running, profile: Profile) -> None:
        shared = [
            what
            for what in profile.holds
            if self._holders.setdefault(what, trial.number) != trial.number
        ]
        shared += profile.fixed
        if shared and trial.overlapped and not self._runner.fixed_lanes and not self.stopped:
            self._collide(f"each copy of it takes {shared[0]}")

    def _collide(self, why: str) -> None:
        self.collision = why
        self._stop("the trials disturbed each other")

    def _stop(self, why: str) -> None:
        """A cancelled trial is still judged, so a defect that it has met is reported too."""
        self.stopped = why
        self._runner.cancel(list(self._runner.running.values()))

    def _needs_new_job(self, fault: Fault) -> bool:
        """A site that was missed may come with one row of a file, which the trial was past."""
        is_file = self._runner.folder.setup.input_rows is not None
        return opens_job(fault) or (is_file and self._ledger.has_missed(fault.target))

    def _needs_new_trial(self, fault: Fault) -> bool:
        return self._needs_new_job(fault) or bool(servers(fault))

    def _fits(self, fault: Fault, trial: Running) -> bool:
        return not self._needs_new_job(fault) and servers(fault) <= trial.order.private
