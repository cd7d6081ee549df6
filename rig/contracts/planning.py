"""Turns the requests of a clean run into the faults that are worth trying. It touches no server."""

import math
from bisect import bisect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from rig.faults import Fault
from rig.faults.wire import Action, Request

type Sample = Callable[[Sequence[Request]], list[Request]]
"""Chooses the requests to aim at, out of those that a fault applies to."""
_FIRST_FEW = 8


class CleanRun(NamedTuple):
    requests: Sequence[Request]
    """Those of every resource, oldest first."""
    checkpoints: Sequence[float] = ()
    """The times at which the rig saved a checkpoint, and so changed what a restart restores."""
    began: float = -math.inf
    """Requests before this time count towards a fault's `nth`, but are not aimed at."""


def hits(fault: Fault, request: Request) -> bool:
    """Whether the request counts towards the fault's `nth`."""
    return request.is_at(fault.target) and fault.after in ("", _predecessor(request))


def aim(run: CleanRun, request: Request, action: str) -> Fault:
    """The fault that hits this request, by its window if it closes one, and else by its site."""
    return _counted(run, request, Fault(request.site, action, after=_predecessor(request)))


def widen(run: CleanRun, request: Request, missed: Fault, seen: Iterable[Request]) -> Fault | None:
    """A looser aim at the request, if what was `seen` in place of it explains the miss."""
    alike = [other for other in seen if other.name == request.name]
    sites = {other.site for other in alike}
    if missed.after and request.site in sites:
        # A pool may hand out another connection, which has another request before this one.
        return _counted(run, request, replace(missed, after=""))
    # A connector may make up a name afresh each time, or batch its tables in another way.
    renamed = sites - {other.site for other in run.requests}
    touched = {name for other in alike for name in other.touches.split("+")}
    regrouped = request.site not in sites and touched.issuperset(request.touches.split("+"))
    if missed.target != request.name and (renamed or regrouped):
        return _counted(run, request, replace(missed, target=request.name, after=""))
    if missed.nth != 1 and request.site in sites:
        # How often the site is reached depends on the clock.
        return replace(missed, nth=1)
    return None


def each_window(requests: Sequence[Request]) -> list[Request]:
    """Keep each site's first few requests and its last, and the first of each window."""
    kept = set(first_and_last(requests, lambda request: request.site, _FIRST_FEW))
    by_window = {(each.site, _predecessor(each)): each for each in reversed(requests)}
    kept.update(by_window.values())
    return [request for request in requests if request in kept]


def each_site(requests: Sequence[Request]) -> list[Request]:
    """Keep each site's first request and its last, for a fault that is slow to try."""
    return first_and_last(requests, lambda request: request.site, first=1)


def last_requests(requests: Sequence[Request]) -> list[Request]:
    """Keep the last request. It may be a heartbeat, so keep the last of another connection too."""
    others = [
        request
        for request in requests
        if request.connection != requests[-1].connection and request.site != requests[-1].site
    ]
    return [*others[-1:], *requests[-1:]]


def first_and_last[T](steps: Iterable[T], kind: Callable[[T], object], first: int) -> list[T]:
    by_kind: dict[object, list[T]] = {}
    for step in steps:
        by_kind.setdefault(kind(step), []).append(step)
    return [step for alike in by_kind.values() for step in alike[:first] + alike[first:][-1:]]


def prune(run: CleanRun, requests: Sequence[Request], action: str) -> list[Request]:
    """Drop the requests at which the action must leave the same lasting state as at another."""
    if action == Action.LATE:
        # What does not last is undone with its connection, exactly as if it had been lost.
        return [request for request in requests if request.lasting]
    if action not in (Action.KILL_BEFORE, Action.KILL_AFTER):
        return list(requests)  # The connector lives on, and may handle each failure in its own way.
    effects: dict[Request, int] = {}
    done = 0
    for request in run.requests:
        effects[request] = done + (request.lasting and action == Action.KILL_AFTER)
        done += request.lasting
    # Kill-after takes the start of each window and kill-before its end, because the connector may
    # write a local file in between.
    ordered = sorted(requests, key=lambda each: each.time, reverse=action == Action.KILL_AFTER)
    by_state = {(effects[each], bisect(run.checkpoints, each.time)): each for each in ordered}
    return sorted(by_state.values(), key=lambda request: request.time)


def _predecessor(request: Request) -> str:
    """The lasting effect before this one: on its own connection, if there has been any."""
    return request.windows[0].first if request.windows else ""


def _counted(run: CleanRun, request: Request, fault: Fault) -> Fault:
    so_far = run.requests[: run.requests.index(request) + 1]
    return replace(fault, nth=sum(hits(fault, other) for other in so_far))
