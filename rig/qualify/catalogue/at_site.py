"""What the faults that are aimed at a site have in common."""

import re
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, ClassVar

from rig.faults import Fault
from rig.faults.processes import FaultNotProven
from rig.faults.wire import Action, Request, WireFault
from rig.oracle import BadInput
from rig.qualify.catalogue.family import Aim, Case, Family, Key, NotReached
from rig.qualify.trial.subject import Goal

if TYPE_CHECKING:
    from rig.qualify.explore.sitemap import Site, SiteMap
    from rig.qualify.pipeline.supervisor import Instance
    from rig.qualify.pipeline.uptake import Uptake

_SECONDS_AFTER_RECOVERY = 1.2
_SECONDS_FOR_A_SLICE = 0.2
_LEAST_PATIENCE = 2.5
_MOST_TOP_UPS = 3
_AFTER_IT_RAN = Action.KILL_AFTER, Action.DROP_REPLY, Action.ERROR_AFTER, Action.PARTIAL_ERROR
INCIDENTAL = "it is a usual request that happened to have less to write"


class AtSite(Family):
    """Every instance is armed, and the first to make the request with data at risk is hit."""

    aims: ClassVar[tuple[Aim, ...]] = (Aim.SITE,)
    fires_by_itself = True
    action: ClassVar[Action]
    seconds: ClassVar[float | None] = None

    wire: WireFault
    instance: Instance
    request: Request

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        return (cls.case(site, sites) for site in sites)

    @classmethod
    def case(cls, site: Site, sites: SiteMap) -> Case:
        key = Key(cls.name, site.name)
        if not site.allows(cls.action):
            return Case(key, why_not="it cannot happen to this kind of request")
        if why := cls.why_not(site, sites):
            return Case(key, why_not=why)
        if sites.is_incidental(site):
            return Case(key, same_as=INCIDENTAL)
        ways = site.ways(Fault(site.name, cls.name), tries=2)
        return Case(key, ways, stand_ins=sites.fuller(site, cls.name))

    @classmethod
    def why_not(cls, site: Site, sites: SiteMap) -> str:
        """By default, a fault is for the lasting effects of steady work."""
        if not site.lasting:
            return "the request has no lasting effect"
        if site.is_scratch:
            return "the file is a temporary one or a checksum, which gets only kills and errors"
        return "" if site.steady else "the request is no part of steady work"

    @staticmethod
    def why_not_a_main_write(site: Site, sites: SiteMap) -> str:
        is_main = site in sites.first_and_last_writes()
        return "" if is_main else "it is for the first write and the commit of the output"

    def arm(self) -> None:
        self._armed_at, self._count, self._lock = time.time(), 0, Lock()
        self._top_ups = 0
        self.armed: list[tuple[Instance, WireFault]] = []
        for instance in self.pipeline.instances:
            if not (tap := instance.taps.get(self.fault.resource)):
                raise BadInput(
                    f"{self.fault} cannot be aimed, as the rig cannot see that resource."
                )
            kill, when = partial(self.kill, instance), partial(self._is_due, instance)
            try:
                wire = tap.arm(
                    self.fault.target, self.action, kill=kill, seconds=self.seconds, when=when
                )
            except ValueError as error:
                raise BadInput(str(error)) from error
            self.armed.append((instance, wire))
            if instance.uptake and (proxy := instance.proxies.get(self.fault.resource)):
                self.gate(proxy.intake, partial(self._top_up, instance.uptake))

    def strike(self) -> str:
        self.await_request()
        return self.await_proof()

    def cancel(self) -> None:
        super().cancel()
        for _, wire in getattr(self, "armed", ()):
            wire.cancel()

    def await_request(self) -> None:
        pipeline = self.pipeline
        if not self.lead:
            pipeline.inflow.burst()
        pipeline.await_first_output(unless=lambda: self.triggered)
        caught_up, give_up_at = pipeline.catch_up(), float("inf")
        has_hurried = False

        def hit_or_hopeless() -> bool:
            nonlocal give_up_at, has_hurried
            if caught_up.reached() and not has_hurried:
                # A file is eked out, so a site that only seems slow may just need more of it.
                can_hurry = pipeline.job.size and self.period and not self.follower
                patience = _LEAST_PATIENCE if can_hurry else self._patience()
                give_up_at = min(give_up_at, self.wait.now() + patience)
            # The site may come only for some rows of a file, so the rest of it gets its chance.
            if self.wait.now() > give_up_at and self.period != 0 and not has_hurried:
                if pipeline.inflow.feed_more():
                    give_up_at = self.wait.now() + _SECONDS_FOR_A_SLICE
                elif pipeline.job.size:
                    give_up_at, has_hurried = self.wait.now() + self._patience(), True
            if self.wait.now() > give_up_at and self.lead and pipeline.overtaken():
                # It has set rows aside, and the site may come when it gets back to them.
                return self.triggered or self.wait.now() > give_up_at + pipeline.patience
            return self.triggered or self.wait.now() > give_up_at

        self.trial.await_progress(self.fault.target, Goal(hit_or_hopeless, caught_up.progress))
        with self._lock:
            self._count = -1  # From here on, no request can trigger it.
        if not self.triggered:
            pipeline.check_route(self._armed_at)
            raise NotReached(f"it worked on without sending {self.fault.target}")
        self.wire = next(wire for instance, wire in self.armed if instance is self.instance)

    def await_proof(self) -> str:
        if not self.wait.until("proof", lambda: self.wire.decided, 60, to_the_end=True):
            raise FaultNotProven(str(self.wire))
        if not self.wire.fired:
            raise FaultNotProven(str(self.wire))
        return self.wire.story(self.request.site)

    def kill(self, instance: Instance) -> None:
        """Runs on a proxy's thread, which holds the request meanwhile."""
        self.pipeline.processes.kill(instance)

    def victim_has_ended(self) -> bool:
        """Whether the process that made the request is gone. Its instance may have a new one."""
        launch = self.instance.launch
        return not launch or launch.number != self.request.process

    def fits(self, request: Request) -> bool:
        """Whether this request at the target site is the one to hit."""
        self._count += 1
        return self._count >= (self.fault.nth or 1)

    def _top_up(self, uptake: Uptake, touches: Collection[str]) -> None:
        """A request that takes rows off the input, and whose reply is lost, must have taken some.

        It runs on a proxy's thread, which holds the request meanwhile.
        """
        stage, aimed = self.pipeline.stage, re.split("[/+%]", self.fault.target)[1:]
        may_be_a_queue = uptake.any_request_reads and not stage.output_places.has_any(touches)
        takes_rows = may_be_a_queue or stage.input_places.has_any(touches)
        is_aimed_at = takes_rows and {*touches} & {*aimed}
        is_ready = not self.lead or self.lead.triggered
        if is_aimed_at and is_ready and not self.triggered and self._top_ups < _MOST_TOP_UPS:
            self._top_ups += 1
            with suppress(ConnectionError):  # The trial hears of that from its feeder.
                self.pipeline.inflow.feeder.burst(2)

    def _patience(self) -> float:
        if self.period is None:
            return self.trial.limits.deadline
        if self.lead and not self.period:
            return _SECONDS_AFTER_RECOVERY
        return _LEAST_PATIENCE + 1.3 * self.period

    def _is_due(self, instance: Instance, request: Request) -> bool:
        """Runs on a proxy's thread."""
        traffic = self.pipeline.traffic
        if not request.allows(self.action) or request.process in traffic.doomed:
            return False
        if self.lead and not self.lead.triggered:
            return False
        needs_input = not self.lead or self.lead.only_gives_input
        if needs_input and not instance.was_given_input(self._armed_at):
            return False
        with self._lock:
            if self.triggered or self._count < 0 or not self.fits(request):
                return False
            self.instance, self.request, self.site = instance, request, request.site
            if self.lead and needs_input:
                self.lead.at_risk = True
            self.at_risk = self.lead.at_risk if self.lead else True
            ran = self.action in _AFTER_IT_RAN
            self.previous = request.site if ran else traffic.effect_before(request)
            if self.action in (Action.KILL_BEFORE, Action.KILL_AFTER):
                traffic.doomed.add(request.process)
            if self.action is Action.KILL_BEFORE:
                self.windows = [str(window) for window in request.windows]
            self.trigger()
            return True
