"""Failures that go on until a pipeline's retries have run out, to see what it does then."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Event, Thread
from typing import TYPE_CHECKING

from rig.faults.wire import Action, Request, WireFault
from rig.qualify.catalogue.at_site import AtSite
from rig.qualify.catalogue.family import BRIEF_SECONDS

if TYPE_CHECKING:
    from rig.qualify.explore.sitemap import Site, SiteMap

_SECONDS_ELSEWHERE = 3.0
"""Giving up on a write to the output loses rows. Giving up elsewhere seldom does."""
_REFUSALS_IN_RESERVE = 200
"""A client that retries without a pause must not use them up before they are replaced."""
_POLL_SECONDS = 0.02


@contextmanager
def kept_armed(arm: Callable[[], WireFault]) -> Iterator[None]:
    """A wire fault fires only once, so a thread arms another for each one that has."""
    reserve, ended = deque(arm() for _ in range(_REFUSALS_IN_RESERVE)), Event()

    def replace_the_spent() -> None:
        while not ended.is_set():
            if reserve[0].request:
                reserve.popleft()
                reserve.append(arm())
            else:
                reserve[0].wait(_POLL_SECONDS)

    thread = Thread(target=replace_the_spent, name="rig-refusals", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        for wire in reserve:
            wire.cancel()


class _Persistent(AtSite):
    def heal(self) -> None:
        """It ends early if the process does, since its successor's retries would start afresh."""
        pipeline = self.pipeline
        seconds = pipeline.spec.outage if self._is_at_the_output() else _SECONDS_ELSEWHERE
        self.last_for(BRIEF_SECONDS)
        with pipeline.inflow.paused():
            self.wait.until("it to give up", self.victim_has_ended, seconds - BRIEF_SECONDS)
        self.proof += f", for {self.trial.folder.now() - self.at:.1f} s"
        self.cancel()

    def _is_at_the_output(self) -> bool:
        return self.fault.resource in self.pipeline.stage.output_places.resources


class Outage(_Persistent):
    name, rank, action = "outage", 8, Action.OUTAGE


class _AtEachTry(_Persistent):
    def arm(self) -> None:
        super().arm()
        for instance in self.pipeline.instances:
            tap = instance.taps[self.fault.resource]
            refusal = partial(tap.arm, self.fault.target, self.action, when=self._is_a_retry)
            self._undo.enter_context(kept_armed(refusal))

    def strike(self) -> str:
        return f"{super().strike()}, and again at each try"

    def _is_a_retry(self, request: Request) -> bool:
        is_same_process = self.triggered and request.process == self.request.process
        return is_same_process and request.allows(self.action)


class KeepConflicting(_AtEachTry):
    name, rank, action = "keep-conflicting", 9, Action.TRANSIENT_ERROR

    @classmethod
    def why_not(cls, site: Site, sites: SiteMap) -> str:
        return cls.why_not_a_main_write(site, sites)


class KeepRefusing(KeepConflicting):
    name, action = "keep-refusing", Action.ERROR

    @classmethod
    def why_not(cls, site: Site, sites: SiteMap) -> str:
        retried = "an error that invites a retry is kept up here" if site.can_conflict else ""
        return super().why_not(site, sites) or retried


class SlowDown(_AtEachTry):
    """An SDK retries a few of these unseen, so they go on until the pipeline may have heard."""

    name, rank, action = "slow-down", 32, Action.SLOW_DOWN

    @classmethod
    def why_not(cls, site: Site, sites: SiteMap) -> str:
        is_costly = site.writes and sites.is_output(site)
        return cls.why_not_a_main_write(site, sites) if is_costly else ""

    def _is_at_the_output(self) -> bool:
        return self.request.changes_state and super()._is_at_the_output()
