"""The course of one trial, on a subject and a clock that are made up."""

import math

import pytest

from rig.faults import Fault
from rig.faults.processes import FaultNotProven
from rig.qualify.catalogue.family import Family
from rig.qualify.record import history as h
from rig.qualify.record.folder import RunFolder
from rig.qualify.trial.loop import Trial
from rig.qualify.trial.orders import Assignment, Cancelled, FixedOrders, Limits
from rig.qualify.trial.subject import Goal, Subject
from rig.qualify.trial.waiter import Waiter
from tests.report.runs import SETUP

DEADLINE = 30


class FakeClock:
    time = 0.0

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.time += 0.25
        assert self.time < 2000, "The trial does not end."


class FakeSubject(Subject):
    """It writes a row at each tick unless it hangs. One row is absent until `row_due`."""

    patience = 5

    def __init__(self, **traits):
        self.namespaces, self.events, self.rows = {}, [], 0
        self.hung, self.row_due, self.held_until = False, 0, 0
        self.on_restart = self.on_close = {}
        self.effects = {}
        """What each fault does to its attributes."""
        vars(self).update(traits)

    def start(self):
        pass

    await_first_output = start

    def tend(self):
        self.rows += not self.hung

    def expose(self):
        return True

    def catch_up(self):
        goal = self.rows + 2
        return Goal(lambda: self.rows >= goal, lambda: self.rows)

    def restart(self):
        self.events.append("restart")
        vars(self).update(self.on_restart)

    def close_input(self):
        vars(self).update(self.on_close)
        return self.catch_up()

    def stop(self, settle):
        pass

    def save(self, complete, seen_early):
        self.lost = complete and bool(self.awaited())
        self.complete, self.seen_early = complete, seen_early

    def describe_stall(self):
        return "", ""

    def awaited(self):
        return [b"7"] if self.wait.now() < self.row_due else []

    overtaken = awaited

    def is_working(self):
        return not self.hung

    def holds_transactions(self):
        return self.wait.now() < self.held_until


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(Family, "all", [])

    class Poke(Family):
        name = "poke"

        @classmethod
        def accepts(cls, fault):
            return fault.action == cls.name

        def strike(self):
            self._note("strike")
            self.expose()
            vars(self.trial.subject).update(self.trial.subject.effects.get(self.fault.target, {}))
            return "poked"

        def heal(self):
            self._note("heal")

        def cancel(self):
            self._note("cancel")

        def _note(self, step):
            if self.fault.target == f"cannot-{step}":
                raise FaultNotProven(f"it could not {step}")
            self.trial.subject.events.append(f"{step} {self.fault.target}")

    class Trap(Poke):
        name, fires_by_itself = "trap", True

    def run(subject, faults="poke:a,poke:b", orders=FixedOrders, first=None):
        folder = RunFolder.create(tmp_path, SETUP)
        given = orders(map(Fault.parse, faults.split(",")))
        Trial(subject, folder, given, Limits(DEADLINE), FakeClock()).run(first)
        return folder.history()

    return run


def fired(history):
    return list(dict.fromkeys(f.name for f in h.entries(h.FaultRecord, history) if f.fired))


def stalls(history):
    return [(stall.faults, stall.recovered) for stall in h.entries(h.Stall, history)]


@pytest.mark.parametrize(
    ("traits", "restarts"),
    [
        ({"effects": {"a": {"row_due": 4}}}, 0),
        ({"effects": {"a": {"row_due": math.inf}}, "on_restart": {"row_due": 0}}, 1),
        ({"effects": {"a": {"row_due": 25, "held_until": 25}}}, 1),
        ({"on_close": {"row_due": math.inf}, "on_restart": {"row_due": 0}}, 1),
    ],
    ids=["slow", "until a restart", "in an open transaction", "at the end"],
)
def test_a_late_row_is_not_lost(run, traits, restarts):
    history = run(subject := FakeSubject(**traits))
    assert (subject.complete, subject.lost, subject.seen_early) == (True, False, False)
    assert subject.events.count("restart") == restarts
    assert (fired(history), stalls(history)) == (["poke:a", "poke:b"], [])


def test_a_row_that_no_restart_brings_is_lost_and_no_later_fault_blurs_the_cause(run):
    history = run(subject := FakeSubject(effects={"a": {"row_due": math.inf}}))
    assert subject.lost
    assert subject.seen_early
    assert "restart" in subject.events
    assert fired(history) == ["poke:a"]
    assert [suspect.lead for suspect in h.entries(h.Overtaken, history)] == ["poke:a"]


def test_a_loss_stands_although_the_subject_holds_its_last_rows_back(run):
    subject = FakeSubject(effects={"a": {"row_due": math.inf}})
    subject.close_input = lambda: Goal(lambda: False, lambda: 0)
    [note] = h.entries(h.Note, run(subject))
    assert subject.lost
    assert "may only be late" in note.text


def test_the_fault_that_a_trial_was_started_for_is_tried_although_input_is_low(run, monkeypatch):
    monkeypatch.setattr(FakeSubject, "exhausted", True)
    first = Assignment(Fault.parse("poke:first"))
    assert fired(run(FakeSubject(), first=first)) == ["poke:first"]


def test_a_stall_is_restarted_and_the_trial_goes_on(run):
    history = run(subject := FakeSubject(effects={"a": {"hung": True}}, on_restart={"hung": False}))
    assert (fired(history), stalls(history)) == (["poke:a", "poke:b"], [(["poke:a"], True)])
    assert subject.complete


@pytest.mark.parametrize(
    "traits",
    [
        {"effects": {"a": {"hung": True, "row_due": math.inf}}},
        {"on_close": {"hung": True, "row_due": math.inf}},
        {"effects": {"a": {"row_due": math.inf}}, "on_restart": {"hung": True}},
        {"on_close": {"row_due": math.inf}, "on_restart": {"hung": True}},
    ],
    ids=["after a fault", "at the end", "after a restart", "after the last restart"],
)
def test_a_subject_that_stays_stalled_has_lost_nothing(run, traits):
    history = run(subject := FakeSubject(**traits), "poke:a")
    assert (subject.lost, stalls(history)) == (False, [(["poke:a"], False)])


def test_a_subject_that_writes_wrong_rows_for_ever_does_not_hang_the_trial(run):
    subject = FakeSubject(effects={"a": {"broken": True}})
    subject.close_input = lambda: Goal(lambda: False, lambda: subject.rows)
    assert fired(run(subject)) == ["poke:a"]
    assert subject.seen_early
    assert not subject.complete


@pytest.mark.parametrize(
    ("chain", "events"),
    [
        ("poke:a~poke:b", ["strike a", "strike b", "heal a", "heal b"]),
        ("poke:a~trap:b", ["strike a", "heal a", "strike b", "heal b"]),
    ],
)
def test_chained_faults_overlap_unless_the_second_waits_for_recovery(run, chain, events):
    assert fired(run(subject := FakeSubject(), chain)) == ["poke:a", chain]
    assert subject.events == [*events, "cancel a", "cancel b"]


@pytest.mark.parametrize("step", ["strike", "heal"])
def test_a_fault_without_proof_has_not_fired_and_its_lead_in_is_still_healed(run, step):
    history = run(subject := FakeSubject(), f"poke:a~poke:cannot-{step}")
    assert fired(history) == ["poke:a"]
    assert h.latest(h.FaultRecord, history).proof == f"it could not {step}"
    assert "heal a" in subject.events


def test_a_cancelled_trial_is_saved_as_incomplete(run):
    class Cancelling(FixedOrders):
        def check(self):
            raise Cancelled

    with pytest.raises(Cancelled):
        run(subject := FakeSubject(), orders=Cancelling)
    assert not subject.complete


def test_the_debug_log_says_why_each_wait_ended(run, tmp_path):
    effects = {"a": {"hung": True}, "b": {"broken": True}}
    run(FakeSubject(effects=effects, on_restart={"hung": False}))
    log = (tmp_path / "logs/waits.txt").read_text()
    assert "for the recovery from poke:a: 30 s passed without progress" in log
    assert "for the recovery from poke:a: it came" in log
    assert "for the recovery from poke:b: the output showed a defect" in log


def test_a_wait_lasts_while_there_is_progress_and_checks_the_servers_when_there_is_none():
    clock, checks = FakeClock(), []
    wait = Waiter(clock, print, lambda: None, lambda: False, lambda: checks.append(clock.time))
    assert not wait.until("it", lambda: False, 12, progress=lambda: min(clock.time, 100))
    assert clock.time == 112
    assert checks
    assert min(checks) > 100


def test_a_loss_that_shows_only_at_the_accounts_next_row_is_blamed_on_its_own_fault(run):
    class QuietAccount(FakeSubject):
        def overtaken(self):
            return self.awaited() if self.wait.now() > 2 else []

        def bypassed(self):
            return [] if self.overtaken() else self.awaited()

    history = run(subject := QuietAccount(effects={"a": {"row_due": math.inf}}))
    assert subject.lost
    assert fired(history) == ["poke:a"]


def test_so_is_one_that_shows_only_after_the_next_fault(run):
    class StuckAccount(FakeSubject):
        is_revived = False

        def overtaken(self):
            return self.awaited() if self.is_revived else []

        def bypassed(self):
            return [] if self.is_revived else self.awaited()

    history = run(StuckAccount(effects={"a": {"row_due": math.inf}, "b": {"is_revived": True}}))
    assert fired(history) == ["poke:a", "poke:b"]
    assert [entry.lead for entry in h.entries(h.Overtaken, history)] == ["poke:a"]


def test_a_slow_last_row_is_not_listed_with_one_that_is_lost(run):
    class SlowEnd(FakeSubject):
        last_due = 0

        def close_input(self):
            self.last_due = self.wait.now() + 3
            return super().close_input()

        def awaited(self):
            return super().awaited() + [b"last"] * (self.wait.now() < self.last_due)

    run(subject := SlowEnd(effects={"a": {"row_due": math.inf}}))
    assert subject.awaited() == [b"7"]
