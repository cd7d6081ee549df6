"""SIGTERM, at the moments when what a pipeline saves on its way out is likeliest to be wrong."""

import statistics
import time
from collections.abc import Collection, Iterator
from functools import partial
from itertools import pairwise
from threading import Event, Timer
from typing import TYPE_CHECKING

from rig.faults import Fault
from rig.qualify.catalogue.family import BRIEF_SECONDS, Aim, Case, Key, NotReached
from rig.qualify.catalogue.processes import AtProcess

if TYPE_CHECKING:
    from rig.qualify.explore.sitemap import SiteMap
    from rig.qualify.pipeline.supervisor import Instance

_LEADS_MS = (4, 15, 60)
_CYCLES_TIMED = 4
_SAVES_NOTHING = "it writes nothing on its way out"


class Sigterm(AtProcess):
    name, rank = "sigterm", 12
    aims = (Aim.NOTHING, Aim.COMMAND)

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        """What it saves on its way out may be wrong only during a write, or during a recovery."""
        yield from cls.at_each_command(sites)
        for site in sites.first_and_last_writes():
            fault = Fault("", cls.name, lead=Fault(site.name, "hold"))
            yield Case(Key(cls.name, site.name), (fault,) * 2)
        for lead in _crashes(sites):
            yield Case(Key(cls.name, "", str(lead)), (Fault("", cls.name, lead=lead),) * 2)

    def strike(self) -> str:
        self.expose()
        instance = self.choose_victim()
        if self.lead and self.lead.fault.action.startswith("kill"):
            # Any sooner, and it would have neither a handler nor anything to save.
            deadline = self.trial.limits.deadline
            self.wait.until("it to ask for input", lambda: instance.has_joined, deadline)
        proof = self.terminate(instance)
        instance.wanted = True
        return proof


class EarlySigterm(AtProcess):
    """A successor is stopped as it first asks for input, before it has rebuilt any state."""

    name, rank = "early-sigterm", 18

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        if not _saves_at_sigterm(sites):
            yield Case(Key(cls.name, ""), why_not=_SAVES_NOTHING)
            return
        if not sites.layout.shows_reads:
            yield Case(Key(cls.name, ""), why_not="it makes no request for its input")
            return
        for lead in _crashes(sites):
            yield Case(Key(cls.name, "", str(lead)), (Fault("", cls.name, lead=lead),) * 2)

    def arm(self) -> None:
        self._over = Event()
        self._held: list[Instance] = []
        self._starts = self.pipeline.supervisor.starts
        for instance in self.pipeline.instances:
            self.gate(instance.intake, partial(self._hold, instance))

    def strike(self) -> str:
        self.expose()
        if not self.wait.until(
            "a successor's read", lambda: self._held, self.trial.limits.deadline
        ):
            raise NotReached("no successor was seen to ask for input")
        self.wait.rest("it to finish starting", 0.2)
        # It may be unable to stop until it has had an answer.
        timer = Timer(BRIEF_SECONDS / 2, self._over.set)
        timer.daemon = True
        timer.start()
        proof = self.terminate(instance := self._held[0])
        instance.wanted = True
        return f"kept waiting for its first input, {proof}"

    def cancel(self) -> None:
        super().cancel()
        if over := getattr(self, "_over", None):
            over.set()

    def _hold(self, instance: Instance, touches: Collection[str]) -> None:
        launch = instance.launch
        if launch and launch.number > self._starts and instance.cursors:
            self._held.append(instance)
            self._over.wait()


class SigtermBefore(AtProcess):
    """It has a batch in hand, and is about `nth` milliseconds from writing it.

    No request marks that moment, so it is foretold from the length of the last few cycles.
    """

    name, rank = "sigterm-before", 19
    aims = (Aim.SITE,)
    takes_a_number = True

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        writes = sites.first_and_last_writes()
        for site in [site for site in writes if not site.lasting] or writes[:1]:
            if not _saves_at_sigterm(sites):
                yield Case(Key(cls.name, site.name), why_not=_SAVES_NOTHING)
                continue
            for lead in _LEADS_MS:
                fault = Fault(site.name, cls.name, lead)
                yield Case(Key(cls.name, site.name, f"{lead} ms before"), (fault,) * 2)

    def strike(self) -> str:
        self.expose()
        since, early = time.time(), (self.fault.nth or 1) / 1000

        def cycles(instance: Instance) -> list[float]:
            tap = instance.taps.get(self.fault.resource)
            recent = (r for r in (tap.requests if tap else ()) if r.time > since)
            return [r.time for r in recent if r.is_at(self.fault.target) and r.repeat == 1]

        def steadiest() -> Instance:
            return max(self.pipeline.instances, key=lambda instance: len(cycles(instance)))

        seconds = _CYCLES_TIMED * (BRIEF_SECONDS + (self.period or 0))
        self.wait.until("a few cycles", lambda: len(cycles(steadiest())) > _CYCLES_TIMED, seconds)
        if len(starts := cycles(instance := steadiest())) < 2:
            raise NotReached(f"it worked on without repeating {self.fault.target}")
        cycle = statistics.median(later - earlier for earlier, later in pairwise(starts))
        time.sleep((starts[-1] - early - time.time()) % cycle)
        proof = self.terminate(instance)
        instance.wanted = True
        return f"{proof}, about {self.fault.nth} ms before {self.fault.target} was due"


def _saves_at_sigterm(sites: SiteMap) -> bool:
    return any(site.writes and Sigterm.name in site.handles for site in sites)


def _crashes(sites: SiteMap) -> list[Fault]:
    commits = [site for site in sites.first_and_last_writes() if site.lasting]
    return [Fault(site.name, "kill-after") for site in commits[:1]]
