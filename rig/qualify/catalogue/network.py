"""Requests and file calls that fail, get lost or are slow, while the process lives on."""

from collections.abc import Iterator
from contextlib import suppress
from threading import Timer
from typing import TYPE_CHECKING

from rig.faults import Fault
from rig.faults.processes import FaultNotProven
from rig.faults.wire import Action, Request, Window
from rig.qualify.catalogue.at_site import AtSite
from rig.qualify.catalogue.family import BRIEF_SECONDS, Aim, Case, Key

if TYPE_CHECKING:
    from rig.qualify.explore.sitemap import Site, SiteMap


class AtAnySite(AtSite):
    """Each request has its own error handling, whether it reads or writes, and whenever it runs."""

    @classmethod
    def why_not(cls, site: Site, sites: SiteMap) -> str:
        return ""


class _Refusal(AtAnySite):
    """A batch that is half written when it fails is another matter than one that is not begun."""

    aims = (Aim.SITE, Aim.WINDOW)

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        for site in sites:
            yield cls.case(site, sites)
            # One of the two errors is enough, and that which invites a retry shows more.
            chosen = Action.TRANSIENT_ERROR if site.can_conflict else Action.ERROR
            if (
                site.repeats
                and sites.is_output(site)
                and cls.action is chosen
                and cls.action not in site.immune_to
            ):
                second = Fault(site.name, cls.name, 2, after=site.name)
                yield Case(Key(cls.name, str(Window(site.name, site.name, 2))), (second,) * 2)

    def fits(self, request: Request) -> bool:
        if self.fault.after:
            return request.repeat == self.fault.nth
        return super().fits(request)

    @classmethod
    def accepts(cls, fault: Fault) -> bool:
        return super().accepts(fault) and fault.after in ("", fault.target)


class Error(_Refusal):
    name, rank, action = "error", 10, Action.ERROR


class TransientError(_Refusal):
    name, rank, action = "transient-error", 31, Action.TRANSIENT_ERROR


class ErrorAfter(AtAnySite):
    name, rank, action = "error-after", 12, Action.ERROR_AFTER


class ShortWrite(AtAnySite):
    name, rank, action = "short-write", 33, Action.SHORT_WRITE


class PartialError(AtAnySite):
    name, rank, action = "partial-error", 12, Action.PARTIAL_ERROR


class NotLeader(AtAnySite):
    name, rank, action = "not-leader", 34, Action.NOT_LEADER


class NotCoordinator(AtAnySite):
    name, rank, action = "not-coordinator", 35, Action.NOT_COORDINATOR


class DropRequest(AtAnySite):
    name, rank, action = "drop-request", 50, Action.DROP_REQUEST


class DropReply(AtSite):
    name, rank, action = "drop-reply", 11, Action.DROP_REPLY

    @classmethod
    def why_not(cls, site: Site, sites: SiteMap) -> str:
        return "" if site.writes else "a read that ran is the same as one that did not"


class Reset(AtSite):
    name, rank, action = "reset", 60, Action.RESET


class _Brief(AtSite):
    def strike(self) -> str:
        proof = super().strike()
        # By a timer, so that it ends on time even while a second fault is striking.
        timer = Timer(BRIEF_SECONDS, self.wire.released.set)
        timer.daemon = True
        timer.start()
        return proof

    def heal(self) -> None:
        self.wait.until(f"the end of {self.fault}", self.wire.released.is_set, BRIEF_SECONDS)
        self.wire.released.set()


class Hold(_Brief):
    name, rank, action = "hold", 61, Action.HOLD


class Latency(_Brief):
    name, rank, action = "latency", 62, Action.LATENCY
    seconds = 0.1


class BlackHole(_Brief):
    name, rank, action = "black-hole", 63, Action.BLACK_HOLE


class Late(AtSite):
    """The request reaches the server after its sender has given up, and another has worked."""

    name, rank, action = "late", 41, Action.LATE

    def strike(self) -> str:
        proof = super().strike()
        if not self.pipeline.stage.confuses_late_requests(self.fault.resource):
            return proof
        if not self.victim_has_ended():
            with suppress(FaultNotProven):  # It has ended by itself, which does as well.
                self.kill(self.instance)
        return f"{proof}, and killed"

    def heal(self) -> None:
        self.pipeline.let_a_successor_work()
        with suppress(TimeoutError):  # It may be waiting for a lock that the successor holds.
            if not self.wire.release(BRIEF_SECONDS):
                self.proof += "; the server closed that connection without an answer"
