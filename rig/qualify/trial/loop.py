"""One trial: start the subject, inject faults one after another, and let it finish.

State:     the faults that have fired, and the rows that have been proven lost.
Invariant: before each fault, the output accounts for all earlier input and shows no defect. So a
           defect that shows in mid-trial belongs to the last fault.
Stopping:  the orders end, the input runs out, or the output shows a defect.

Late or lost: an absent row is lost only once the subject has written later rows, has been given
time, has been restarted, and has been given time again with no transaction open. A subject that
writes nothing at all has stalled, which is a finding of another kind.
"""

import random
from collections import deque
from collections.abc import Callable, Collection
from functools import partial
from itertools import zip_longest

from msgspec.structs import replace

from rig.faults import Fault
from rig.faults.processes import FaultNotProven
from rig.qualify.catalogue import family_name, family_of
from rig.qualify.catalogue.family import Family, NotApplicable, NotReached
from rig.qualify.record.folder import Folder
from rig.qualify.record.history import (
    FaultRecord,
    Inapplicable,
    InputClosed,
    Note,
    Overtaken,
    Stall,
    Steps,
)
from rig.qualify.trial.orders import Assignment, Limits, Orders
from rig.qualify.trial.subject import Goal, Subject
from rig.qualify.trial.waiter import Clock, Waiter

_REORDERING_SECONDS = 0.3
"""Rows that are overtaken for less than this are only a reader's view of several partitions."""
_BYPASSED_SECONDS = 3
"""In so long, an account that is not idle nearly always has another event."""
_SHORTEST_STALL = 10
_EXAMPLES = 5
_FAULTS_REMEMBERED = 100
"""A campaign is one trial that may last for days, and its memory must not grow."""


class _Stuck(Exception):
    """Not even a restart got the subject going."""


class Trial:
    def __init__(
        self,
        subject: Subject,
        folder: Folder,
        orders: Orders,
        limits: Limits,
        clock: Clock | None = None,
    ) -> None:
        self.subject, self.folder, self.limits = subject, folder, limits
        self.chance = random.Random(f"{folder.setup.seed}/{folder.number}")
        self._orders = orders
        self._fired: deque[str] = deque(maxlen=_FAULTS_REMEMBERED)
        self._chain: list[Family] = []
        """The faults that are being injected, and are not yet recorded."""
        self._records = 0
        self._lost: set[bytes] = set()
        self._bypassed_after: dict[bytes, str] = {}
        """The rows that were still bypassed when the trial went on, and after which fault."""
        self.wait = subject.wait = Waiter(
            clock or Clock(), self._debug, self._tend, self._has_defect, subject.check_servers
        )

    def run(self, first: Assignment | None = None) -> None:
        """Only the `first` fault can be one that needs a new job. Raises Stop or Cancelled."""
        complete = seen_early = False
        try:
            if first and family_of(first.fault.chain[0]).opens_job:
                self._inject(first)
                first = None
            else:
                self._open()
            # A slow start can use up a file, and would do so again if the fault got a new trial.
            while not self._has_defect() and (first or not self.subject.exhausted):
                if not (assignment := first or self._next_assignment()):
                    break
                first = None
                self._inject(assignment)
            seen_early = self._has_defect()
            complete = self._finish()
        except _Stuck:
            pass
        finally:
            self.subject.save(complete, seen_early)

    def await_progress(self, what: str, goal: Goal) -> bool:
        """Return False at a defect. A stall is recorded, and the subject is then restarted."""
        limits, subject = self.limits, self.subject
        seconds = limits.deadline
        if limits.stalls_are_known:
            seconds = min(seconds, max(_SHORTEST_STALL, 5 * subject.usual_recovery))
        arrives_within = partial(
            self.wait.until,
            what,
            goal.reached,
            progress=goal.progress,
            is_starved=subject.is_starved,
        )
        if arrives_within(seconds) or self._has_defect():
            return not self._has_defect()
        stall = self._stall(seconds)
        subject.restart()
        recovered = arrives_within(limits.deadline)
        if not recovered and not self._has_defect():
            self.folder.record(stall)
            raise _Stuck
        if seconds == limits.deadline or "stall" in self.folder.setup.allow:
            self.folder.record(replace(stall, recovered=True))
        return recovered

    def _open(self) -> None:
        self.folder.phase("starting the subject")
        self.subject.set_lead(lambda: "start")
        self.subject.start()
        self.subject.await_first_output()
        self.subject.set_lead(None)
        self._await_overtaken_rows("")

    def _next_assignment(self) -> Assignment | None:
        self._orders.ask()
        answered = self.wait.until("orders", self._orders.has_answer, float("inf"))
        return self._orders.take() if answered else None

    def _inject(self, assignment: Assignment) -> None:
        fault, subject = assignment.fault, self.subject
        self.limits = assignment.limits or self.limits
        self.folder.phase(f"injecting {fault}")
        chain = self._chain = []
        for link, period in zip_longest(fault.chain, assignment.periods):
            chain.append(family_of(link)(self, link, chain[-1] if chain else None, period))
        subject.set_lead(lambda: next((str(f.fault) for f in chain[::-1] if f.triggered), ""))
        try:
            self._strike(chain)
        finally:
            for injection in chain:
                injection.cancel()
            records, self._chain = self._record(chain), []
        began = self.wait.now()
        caught_up = self.await_progress(f"the recovery from {fault}", subject.catch_up())
        if records and (last := records[-1]).fired:
            if caught_up:
                recovery = round(self.wait.now() - began, 3)
                self.folder.record(subject.timed(replace(last, recovery=recovery)))
            self.folder.record(Steps(last.number, subject.steps_around(last.at)))
        self._await_overtaken_rows(str(fault))
        subject.set_lead(None)  # Only now, since whatever brings late rows follows from the fault.

    def _strike(self, chain: list[Family]) -> None:
        """Each fault of the chain strikes while those before it still last, or soon after."""
        for injection in chain:
            injection.arm()
        lasting: list[Family] = []
        for injection in chain:
            try:
                # One that is armed may not fire until the others have ended.
                if injection.fires_by_itself or injection.needs_recovery:
                    self._heal(lasting)
                injection.proof = injection.strike()
                injection.fired = True
                lasting.append(injection)
            except (FaultNotProven, NotReached) as error:
                injection.proof, injection.unreached = str(error), isinstance(error, NotReached)
                break
            except NotApplicable as error:
                injection.proof = str(error)
                self.folder.record(Inapplicable(str(injection.fault), str(error)))
                break
        self._heal(lasting)

    def _heal(self, lasting: list[Family]) -> None:
        while lasting:
            injection = lasting.pop(0)
            try:
                injection.heal()
            except FaultNotProven as error:
                injection.fired, injection.proof = False, str(error)
            injection.ended = self.folder.now()

    def _record(self, chain: list[Family]) -> list[FaultRecord]:
        # A fault that met a defect or the end of the input first has not been tried at all.
        cut_short = self._has_defect() or (self.subject.exhausted and bool(self._fired))
        faults = [link for link in chain if not link.opens_job]
        tried = [link for link in faults if link.fired or (link.proof and not cut_short)]
        records = [self._as_record(link, leads=link is not tried[-1]) for link in tried]
        for record in records:
            self.folder.record(record)
        self._fired += [record.name for record in records if record.fired][-1:]
        return records

    def _as_record(self, injection: Family, leads: bool) -> FaultRecord:
        fault: Fault = injection.fault
        self._records += 1
        return FaultRecord(
            number=self._records,
            at=injection.at,
            name=str(fault),
            kind=family_name(fault),
            target=fault.target,
            fired=injection.fired,
            at_risk=injection.at_risk,
            proof=injection.proof,
            lasted=round(max(0, injection.ended - injection.at), 3),
            trial=self.folder.number,
            leads=leads,
            unreached=injection.unreached,
            site=injection.site,
            previous=injection.previous,
            windows=injection.windows,
        )

    def _await_bypassed_rows(self, lead: str) -> None:
        """A loss shows only at its account's next row, by when the next fault would be blamed."""
        rows = set(self.subject.bypassed())

        def are_settled() -> bool:
            rows.intersection_update(self.subject.bypassed())
            return not rows

        if rows:
            self.wait.until("bypassed rows to come or be overtaken", are_settled, _BYPASSED_SECONDS)
        self._bypassed_after = {row: self._bypassed_after.get(row, lead) for row in rows}

    def _await_overtaken_rows(self, lead: str) -> None:
        earlier = self._bypassed_after
        self._await_bypassed_rows(lead)
        late = set(self.subject.overtaken())

        def arrived() -> bool:
            late.intersection_update(self.subject.awaited())
            return not late

        if late and not self.wait.until("overtaken rows", arrived, _REORDERING_SECONDS):
            cause = next((earlier[row] for row in sorted(late) if row in earlier), lead)
            self._give_every_chance(late, arrived, cause)

    def _give_every_chance(
        self, late: Collection[bytes], arrived: Callable[[], bool], lead: str, closed: bool = False
    ) -> None:
        subject, wait, deadline = self.subject, self.wait, self.limits.deadline
        if self._has_defect() and not closed:
            return
        examples = [identity.decode(errors="replace") for identity in sorted(late)[:_EXAMPLES]]
        self.folder.record(Overtaken(self.folder.now(), len(late), examples, lead, closed))

        def wait_for_them(what: str, seconds: float) -> bool:
            return wait.until(what, arrived, seconds, lambda: len(late), to_the_end=closed)

        if wait_for_them("late rows", subject.patience) or (self._has_defect() and not closed):
            return
        subject.restart()
        if closed:
            if not wait.until("it to ask for input", subject.is_working, deadline, to_the_end=True):
                self.folder.record(self._stall(deadline))
                raise _Stuck
        elif not self.await_progress("the recovery from a restart", subject.catch_up()):
            return
        subject.set_lead(None)
        wait_for_them("late rows, after a restart", subject.patience + subject.usual_recovery)
        give_up = wait.now() + deadline
        while not arrived() and wait.now() < give_up and subject.holds_transactions():
            wait.until("open transactions to end", arrived, 1, to_the_end=True)
        if arrived():
            self.folder.record(Note("Some rows came only after the rig had restarted it."))
        elif closed or not subject.broken:
            self._lost = set(late)

    def _finish(self) -> bool:
        """Return whether the subject had its full chance, so that an absent row is a lost one."""
        self.folder.record(InputClosed(self.folder.now()))
        complete = self._drain(self.subject.close_input())
        clean = complete and not self._has_defect()
        self.folder.phase("waiting for late output" if clean else "reading the output")
        self.subject.stop(settle=clean)
        return complete

    def _drain(self, goal: Goal) -> bool:
        subject, what = self.subject, "the end of the input"
        if self._has_defect():  # The verdict does not hang on the rest, so there is less patience.
            seconds = max(_SHORTEST_STALL, 2 * subject.patience)
            give_up = self.wait.now() + self.limits.deadline  # It may write wrong rows for ever.

            def is_over() -> bool:
                return goal.reached() or self.wait.now() > give_up

            self.wait.until(what, is_over, seconds, goal.progress, to_the_end=True)
            if not goal.reached():
                return self._loss_stands()
        elif not self.wait.until(what, goal.reached, self.limits.deadline, goal.progress, True):
            stall = self._stall(self.limits.deadline)
            subject.restart()
            recovered = self.wait.until(
                what, goal.reached, self.limits.deadline, goal.progress, True
            )
            if not recovered and subject.has_nothing_left_to_do():
                return True
            self.folder.record(replace(stall, recovered=recovered))
            if not recovered:
                return False
        late = set(subject.awaited())

        def arrived() -> bool:
            late.intersection_update(subject.awaited())
            return not late

        in_order = self.wait.until("the last rows", arrived, _REORDERING_SECONDS, to_the_end=True)
        if not in_order and not self._lost:
            self._give_every_chance(late, arrived, "", closed=True)
        elif not in_order:  # The verdict is settled, but a slow row must not be listed as lost.
            self.wait.until(
                "the last rows that are not lost",
                lambda: arrived() or late <= self._lost,
                subject.patience,
                lambda: len(late),
                to_the_end=True,
            )
        return True

    def _loss_stands(self) -> bool:
        """Rows that are proven lost stay so, even if the subject stops short of the input's end."""
        if self._lost.isdisjoint(self.subject.awaited()):
            return False
        caveat = "It did not reach the end of the input, so the last absent rows may only be late."
        self.folder.record(Note(f"Some rows are proven lost. {caveat}"))
        return True

    def _stall(self, seconds: float) -> Stall:
        self.subject.check_servers()
        leads = [str(link.fault) for link in self._chain if link.fired and not link.opens_job]
        fired = [*self._fired, *leads[-1:]]
        when = f"after {fired[-1]}" if fired else "before any fault"
        doing, hint = self.subject.describe_stall()
        text = f"It did not catch up {when}: it made no progress for {seconds:g} s. {doing}"
        return Stall(self.folder.now(), text.strip(), hint, fired, recovered=False)

    def _has_defect(self) -> bool:
        return self.subject.broken or bool(self._lost)

    def _tend(self) -> None:
        self._orders.check()
        self.subject.tend()

    def _debug(self, line: str) -> None:
        with (self.folder.logs / "waits.txt").open("a") as log:
            log.write(f"{self.folder.now():8.3f} s  {line}\n")
