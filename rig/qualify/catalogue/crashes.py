"""Kills at a site or in a window."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from threading import Event
from typing import TYPE_CHECKING, ClassVar

from rig.faults import Fault
from rig.faults.processes import FaultNotProven
from rig.faults.wire import Action, Request, Window
from rig.oracle import BadInput
from rig.qualify.catalogue.at_site import INCIDENTAL, AtSite
from rig.qualify.catalogue.family import BRIEF_SECONDS, SLOW_SECONDS, Aim, Case, Key

if TYPE_CHECKING:
    from rig.qualify.explore.sitemap import Gap, Site, SiteMap
    from rig.qualify.pipeline.supervisor import Instance

_ERRORS = ("error", "transient-error", "drop-request", "drop-reply", "reset", "outage")
_LONGEST_STALL = 6.0


class _Kill(AtSite):
    @classmethod
    def case(cls, site: Site, sites: SiteMap) -> Case:
        key = Key(cls.name, site.name)
        if not site.lasting:
            return Case(key, same_as="it leaves the same state as a kill before the next commit")
        is_incidental = sites.is_incidental(site)
        ways = site.ways(Fault(site.name, cls.name), tries=1 if is_incidental else 4)
        # Error handling may split a commit in two, so an error is worth bringing about again.
        follows_an_error = any(way.lead and way.lead.action in _ERRORS for way in ways)
        if is_incidental and not (cls.action is Action.KILL_AFTER and follows_an_error):
            return Case(key, same_as=INCIDENTAL)
        return Case(
            key,
            ways,
            essential=site.steady,
            crash=cls.action is Action.KILL_AFTER,
            stand_ins=sites.fuller(site, cls.name),
        )


class KillAfter(_Kill):
    name, rank, action = "kill-after", 0, Action.KILL_AFTER


class KillBefore(_Kill):
    name, rank, action = "kill-before", 1, Action.KILL_BEFORE

    @classmethod
    def case(cls, site: Site, sites: SiteMap) -> Case:
        case, window = super().case(site, sites), sites.only_window_before(site)
        if not window:
            return case
        return replace(case, window=window, waits_for=(Key(KillAfter.name, window.first),))


class KillBetween(AtSite):
    """Kills before a request, but only when a given effect has come just before it."""

    name, rank, action = "kill-between", 2, Action.KILL_BEFORE
    aims = (Aim.WINDOW,)

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        for gap in sites.gaps:
            is_plain = gap.one_connection and gap.window.nth == 1
            ways = gap.ways(cls.fault_in(gap.window), tries=2 if is_plain else 1)
            if any(
                sites.is_incidental(sites[end]) for end in (gap.window.first, gap.window.second)
            ):
                ways = ()  # The kills at its two ends stand in for it.
            case = cls.case_in(gap, Key(cls.name, str(gap.window)), ways)
            yield replace(case, essential=gap.steady and gap.window.nth <= 3, crash=True)

    @classmethod
    def fault_in(cls, window: Window) -> Fault:
        return Fault(window.second, cls.name, window.nth, after=window.first)

    @classmethod
    def case_in(cls, gap: Gap, key: Key, ways: tuple[Fault, ...]) -> Case:
        first, second, _ = gap.window
        ends = Key(KillAfter.name, first), Key(KillBefore.name, second)
        return Case(key, ways, waits_for=ends, stand_ins=ends)

    def fits(self, request: Request) -> bool:
        return Window(self.fault.after, request.site, self.fault.nth or 1) in request.windows


class StallKill(AtSite):
    """A write hangs while the rest runs on. Nothing that is acknowledged may include that write.

    Aimed at a window, it lasts until the first site has come, however slow that is.
    """

    name, rank, action = "stall-kill", 30, Action.KILL_BEFORE
    aims: ClassVar[tuple[Aim, ...]] = (Aim.SITE, Aim.WINDOW)

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        steady = [site for site in sites if site.steady and site.lasting]
        slow = {site.resource: site for site in steady if site.period > SLOW_SECONDS}
        for site in sites:
            yield (case := cls.case(site, sites))
            for other in slow.values() if case.ways else ():
                if other.period > 2 * site.period:
                    fault = Fault(site.name, cls.name, after=other.name)
                    place = str(Window(other.name, site.name))
                    yield Case(Key(cls.name, place), (fault,) * 2)

    @classmethod
    def why_not(cls, site: Site, sites: SiteMap) -> str:
        elsewhere = "" if sites.is_output(site) else "the request is not to the output's store"
        return super().why_not(site, sites) or elsewhere

    def arm(self) -> None:
        self._over = Event()
        super().arm()

    def strike(self) -> str:
        self.await_request()
        traffic = self.pipeline.traffic
        traffic.doomed.discard(self.request.process)
        self.hang()
        waited = self.trial.folder.now() - self.at
        # Later writes may pass at the hung site too. What went ahead elsewhere explains a loss.
        self.previous = traffic.last_effect(self.request.process, self.site) or self.previous
        self._over.set()
        return f"kept waiting for {waited:.1f} s, and {self.await_proof()}"

    def hang(self) -> None:
        traffic, awaited = self.pipeline.traffic, self.fault.after
        if awaited:
            seconds = 1.3 * self.period if self.period else self.trial.limits.deadline
            self.wait.until(awaited, lambda: traffic.came_after(awaited, self.request), seconds)
            self.wait.rest("the server to act on it", 0.2)
        else:
            self.last_for(_LONGEST_STALL if self.period is None else SLOW_SECONDS)

    def kill(self, instance: Instance) -> None:
        launch = instance.launch
        self._over.wait()
        if launch and launch.exit_code is None:  # It may have given up waiting by itself.
            with suppress(FaultNotProven):
                super().kill(instance)

    def cancel(self) -> None:
        super().cancel()
        if over := getattr(self, "_over", None):
            over.set()


class HangKill(StallKill):
    """A write hangs for longer than most timeouts. A timeout must not pass for a success."""

    name, rank = "hang-kill", 7
    aims = (Aim.SITE,)

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        return (cls.case(site, sites) for site in sites)

    def hang(self) -> None:
        """It ends when a site comes that the hang had kept back, since the process has moved on."""
        pipeline = self.pipeline
        self.last_for(BRIEF_SECONDS)
        unhindered = pipeline.traffic.effects_after(self.request)

        def has_moved_on() -> bool:
            new = pipeline.traffic.effects_after(self.request) - unhindered - {self.request.site}
            return bool(new) or self.victim_has_ended()

        with pipeline.inflow.paused():
            self.wait.until("it to give up", has_moved_on, pipeline.spec.outage - BRIEF_SECONDS)
        self.wait.rest("the server to act on it", 0.2)


class Zombie(AtSite):
    """It is frozen at a write, a successor starts in its place, and it is woken."""

    name, rank, action = "zombie", 40, Action.HOLD

    @classmethod
    def case(cls, site: Site, sites: SiteMap) -> Case:
        case = super().case(site, sites)
        if case.ways and site not in sites.first_and_last_writes():
            return Case(case.key, same_as="it is frozen at a transaction's first write and commit")
        return case

    @classmethod
    def why_not(cls, site: Site, sites: SiteMap) -> str:
        if not site.writes or not sites.is_output(site):
            return "the request is no write to the output's store"
        return "" if site.steady else "the request is no part of steady work"

    def strike(self) -> str:
        super().strike()
        self.pipeline.processes.running(self.instance).freeze()
        self._zombie = self.pipeline.processes.abandon(self.instance)
        return f"frozen at {self.request.site}"

    def heal(self) -> None:
        zombie = self._zombie
        took_over = self.pipeline.let_a_successor_work()
        self.pipeline.mark("The frozen process is woken.")
        with self.pipeline.processes.waking(self.instance, zombie):
            self.wire.released.set()
            self.wait.until("it to end", lambda: zombie.exit_code is not None, 2 * BRIEF_SECONDS)
        successor = "had taken over" if took_over else "was still waiting for it"
        self.proof += f", and woken when its successor {successor}"


class PowerLoss(KillAfter):
    """The machine goes down just after a request, and its disk keeps only what was synced."""

    name, rank, option = "power-loss", 2, "power-loss"
    keeps_names: ClassVar[bool] = False

    @classmethod
    def case(cls, site: Site, sites: SiteMap) -> Case:
        key = Key(cls.name, site.name)
        if not any(other.resource == "disk" for other in sites):
            return Case(key, why_not="it writes no file that the rig watches")
        return replace(super().case(site, sites), essential=False, crash=False)

    def arm(self) -> None:
        if not all(instance.disk for instance in self.pipeline.instances):
            raise BadInput(f"{self.fault} needs file calls that can be traced.")
        super().arm()

    def kill(self, instance: Instance) -> None:
        instance.wanted = False  # Its successor must find the disk as the loss leaves it.
        super().kill(instance)

    def strike(self) -> str:
        proof = super().strike()
        assert self.instance.disk
        loss = self.instance.disk.lose_power(keep_names=self.keeps_names)
        self.instance.wanted = True
        if loss:
            return f"{proof}, and lost what it had not synced: {loss}"
        return f"{proof}, with {'no data' if self.keeps_names else 'nothing'} unsynced to lose"

    def cancel(self) -> None:
        super().cancel()
        if self.triggered:
            self.instance.wanted = True


class DataLoss(PowerLoss):
    """The other extreme: a file that was renamed before its sync is there, and empty."""

    name, keeps_names = "power-loss-of-data", True
