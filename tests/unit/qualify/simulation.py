"""A pipeline and its lanes on a fake clock, for the real runner and directors to work on."""

from dataclasses import dataclass, field
from itertools import pairwise

from rig.faults.wire import Window
from rig.qualify.catalogue import family_name, family_of
from rig.qualify.explore.explorer import Explorer, Goals
from rig.qualify.explore.lane import Done, Signal
from rig.qualify.explore.plan import Scope, opens_job, servers
from rig.qualify.explore.runner import Runner
from rig.qualify.explore.sitemap import Layout, SiteMap
from rig.qualify.judge.trial import TrialResult
from rig.qualify.record import history as h
from rig.qualify.record.folder import RunFolder
from rig.qualify.trial.orders import Limits
from rig.verdict import Verdict
from tests.report.runs import OFFSETS, ORDERS, SETUP

LAYOUT = Layout(["postgres"], servers={"postgres": "", "kafka": "it is the user's own"})
DEADLINE = 90


def site(name, lead="", lasting=True, period=0.1):
    return h.SiteSeen(
        name, lead, lasting, lasting, [], 0 if lead else period, at_output="/output" in name
    )


def window(first, second, lead="", nth=1):
    return h.WindowSeen(first, second, nth, lead, True)


@dataclass
class Model:
    cycle: tuple[str, ...] = (ORDERS, OFFSETS)
    """The lasting effects of steady work, in their order."""
    brought_by: dict[str, str] = field(default_factory=dict)
    """Further sites, each with how the action of a fault that brings it about begins."""
    slow: dict[str, float] = field(default_factory=dict)
    """Sites that come only after so many undisturbed seconds."""
    never_again: tuple[str, ...] = ()
    resumes_after: str = "kill"
    breaks_after: str | None = None
    holds: tuple[str, ...] = ()
    runs_alone: bool = False
    faults_per_trial: int = 1000

    def steady_entries(self):
        pairs = pairwise([*self.cycle, self.cycle[0]])
        return [*map(site, self.cycle), *(window(*pair) for pair in pairs)]

    def brought_about(self, fault):
        return [name for name, by in self.brought_by.items() if fault.action.startswith(by)]

    def reaches(self, fault):
        if fault.target in self.brought_by:
            return bool(fault.lead) and fault.target in self.brought_about(fault.lead)
        return fault.target not in self.never_again


class Outcome(TrialResult):
    """A trial's result, which needs no rows."""

    forbidden = property(lambda self: ["duplicate"] * self.seen_early)
    doubt = property(lambda self: None if self.complete and not self.problems else "cut short")


class FakeLanes:
    """Each trial is a generator, which yields its messages and the seconds that its work takes."""

    def __init__(self, model):
        self.model, self.time = model, 1000.0
        self.injected, self.orders, self.most_at_once = [], {}, 0
        self._trials, self._due, self._inbox, self._at_work = {}, {}, {}, {}
        self.doubled = []
        """The faults that were in two trials at once."""

    def start(self, number, order):
        self.orders[number], self._inbox[number], self._due[number] = order, [], self.time
        self._trials[number] = self._live(number, order, bool(self._trials))
        self.most_at_once = max(self.most_at_once, len(self._trials))

    def tell(self, number, message):
        self._inbox[number].append(message)

    def messages(self, timeout):
        self.time += 0.5
        assert self.time < 10_000, "The run does not end."
        for number, trial in list(self._trials.items()):
            while number in self._trials and self._due[number] <= self.time:
                message = next(trial)
                if isinstance(message, int | float):
                    self._due[number] = self.time + message
                    continue
                if isinstance(message, Done):
                    del self._trials[number]
                yield number, message

    def _live(self, number, order, has_company):
        model, inbox, history = self.model, self._inbox[number], []
        yield 0.5
        if model.runs_alone and has_company:
            history.append(h.Problem(0, Verdict.FAIL, "The port is in use."))
            yield Done(Outcome(number, None, SETUP, history))
        yield h.Profile(start_cpu=0.1, memory=1, holds=list(model.holds))
        yield from model.steady_entries()
        message, broken = order.first, False
        while not broken and Signal.CANCEL not in inbox and len(history) < model.faults_per_trial:
            message = message or (yield from self._await_orders(inbox))
            if isinstance(message, Signal):
                break
            fault = message.fault
            assert servers(fault) <= order.private
            assert message is order.first or not opens_job(fault)
            yield from self._inject(number, fault, history)
            message, broken = None, history[-1].name == model.breaks_after
        yield 0.5
        history.append(h.Ending(0, 0, Signal.CANCEL not in inbox, seen_early=broken))
        yield Done(Outcome(number, None, SETUP, history))

    def _await_orders(self, inbox):
        yield Signal.READY
        since, slow = self.time, dict(self.model.slow)
        while not inbox:
            yield 0.1
            for name in [name for name, period in slow.items() if self.time - since >= period]:
                yield site(name, period=slow.pop(name))
        return inbox[0] if inbox[0] is Signal.CANCEL else inbox.pop(0)

    def _inject(self, number, fault, history):
        model = self.model
        self.doubled += [fault] * (fault in self._at_work.values())
        self._at_work[number] = fault
        self.injected.append((number, str(fault)))
        yield 0.5
        for link in fault.chain:
            fired = model.reaches(link)
            if not family_of(link).opens_job:
                windows = [str(Window(link.after, link.target, link.nth))] if link.after else []
                about = str(link), family_name(link), link.target, fired, fired, "so it went"
                history.append(h.FaultRecord(len(history) + 1, 0, *about, windows=windows))
                yield history[-1]
            if not fired:
                break
            for name in model.brought_about(link):
                yield from (site(name, str(link)), window(name, model.cycle[0], str(link)))
            if model.resumes_after in str(link):
                yield h.Resumed(0)
        del self._at_work[number]


def make_runner(path, model, lanes):
    fake, folder = FakeLanes(model), RunFolder.create(path, SETUP)
    return fake, Runner(fake, folder, SiteMap(LAYOUT), Limits(DEADLINE), lanes, lambda: fake.time)


def explore(path, model, lanes=4, scope=None, **goals):
    """Return the lanes, the explorer, and the table's cells."""
    fake, runner = make_runner(path, model, lanes)
    runner.run(explorer := Explorer(runner, Goals(scope or Scope(), **goals)))
    return fake, explorer, explorer.coverage().cells


def status_of(cells, family, place):
    [status] = [c.status for c in cells if (c.family, c.place, c.lead) == (family, place, "")]
    return status
