"""Turns a pipeline's requests into sites and windows, and keeps the last of them for a report."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from threading import Lock

from msgspec.structs import replace

from rig.faults.wire import Action, Request, Window
from rig.qualify.record.history import Entry, SiteSeen, Step, WindowSeen

_AFTERMATH_SECONDS = 1.0
"""A site that first comes this soon after a start or a recovery is taken for a part of it."""
_MOST_SITES = 300
_LONG_TRANSACTION_SECONDS = 0.2
"""A heartbeat's takes less."""
_STEPS_KEPT = 5000
_STEPS_SHOWN = 10
_REPEATS_SHOWN = 3


@dataclass
class _Process:
    born_under: str
    started: float
    working_since: float = 0.0
    seen: dict[str | Window, float] = field(default_factory=dict)
    """When each site and window last came."""
    effects: dict[str, Request] = field(default_factory=dict)
    """The latest lasting request at each site."""
    has_written_rows: bool = False
    is_next_batch: bool = False
    """Whether it is a batch job's next run, whose start-up is a part of steady work."""

    @property
    def is_catching_up(self) -> bool:
        """A successor may spend long on input that is done, though the output lacks nothing."""
        return self.born_under != "start" and not self.has_written_rows


class Traffic:
    """`hear` runs on the proxies' threads, and the rest on any."""

    def __init__(
        self,
        origin: float,
        allows: Callable[[Request, str], bool],
        is_at_output: Callable[[Request], bool],
    ) -> None:
        """`origin` is when the run started, in seconds since the epoch."""
        self._origin, self._allows, self._is_at_output = origin, allows, is_at_output
        self._lock = Lock()
        self._processes: dict[int, _Process] = {}
        self._lead: Callable[[], str] | None = None
        self._last_lead, self.lead_changed_at = "", time.time()
        self._sites: dict[tuple[str, str], SiteSeen] = {}
        self._traits: set[tuple[object, ...]] = set()
        self._windows: set[WindowSeen] = set()
        self._news: list[Entry] = []
        self._steps: deque[Step] = deque(maxlen=_STEPS_KEPT)
        self._open_steps = 0
        self.doomed: set[int] = set()
        """The processes that are being killed. No other fault may count on their requests."""
        self.overflowed = False
        self.starved_until = 0.0
        """Until then it had no input, which says nothing of how often its sites come."""
        self.written_at: dict[str, float] = {}
        """By resource, when it was last sent a write. `committed_at` is for lasting effects."""
        self.committed_at: dict[str, float] = {}
        self._uncommitted_since: dict[str, float] = {}
        self.written: set[tuple[str, str]] = set()
        """Each resource, with each name that a lasting effect there has touched."""

    @property
    def lead(self) -> str:
        return self._lead() if self._lead else ""

    @property
    def is_under_fault(self) -> bool:
        """Whether one has struck, or has just been armed. One that waits may need rare input."""
        is_just_armed = self._lead and time.time() < self.lead_changed_at + _AFTERMATH_SECONDS
        lead = self.lead
        return lead != "start" and bool(lead or is_just_armed)

    @property
    def sites(self) -> list[SiteSeen]:
        with self._lock:
            return list({site: seen for (site, _), seen in self._sites.items()}.values())

    def is_in_a_long_transaction(self, resource: str, silence: float) -> bool:
        """Whether its writes have gone on without a commit, and within `silence` of now."""
        written_at = self.written_at.get(resource, 0)
        began = self._uncommitted_since.get(resource, written_at)
        return written_at - began > _LONG_TRANSACTION_SECONDS and time.time() - written_at < silence

    def set_lead(self, lead: Callable[[], str] | None) -> None:
        with self._lock:
            self._last_lead = self.lead or self._last_lead
            self._lead, self.lead_changed_at = lead, time.time()

    def begin_process(self, number: int, last_batch: int | None = None) -> None:
        """`last_batch` is the batch job's run that it follows, if that came to its usual end."""
        if last_batch:
            last = self._processes[last_batch]
            self._processes[number] = _Process("", last.started, seen=last.seen, is_next_batch=True)
            return
        # One that has ended by itself comes back as it would from a kill.
        self._processes[number] = _Process(self.lead or "kill", time.time())

    def note_working(self, number: int) -> bool:
        """The process has been given input. Return whether that is news."""
        process = self._processes[number]
        news, process.working_since = (
            not process.working_since,
            process.working_since or time.time(),
        )
        return news

    def take_news(self) -> list[Entry]:
        with self._lock:
            news, self._news = self._news, []
        return news

    def hear(self, request: Request) -> None:
        if not (request.changes_state or request.touches):
            return  # A BEGIN or a ping has no data to lose.
        with self._lock:
            if not (process := self._processes.get(request.process)):
                return
            site = request.site
            if site not in process.seen and len(process.seen) > 4 * _MOST_SITES:
                self.overflowed = True
            else:
                self._note_site(request, site, process)
                for place, window in enumerate(request.windows):
                    self._note_window(window, place == 0 and request.follows_own, request, process)
            if request.changes_state:
                self.written_at[request.resource] = request.time
                self._uncommitted_since.setdefault(request.resource, request.time)
            if request.lasting:
                self._uncommitted_since.pop(request.resource, None)
                self.committed_at[request.resource] = request.time
                process.has_written_rows = process.has_written_rows or self._is_at_output(request)
                self._note_written(request)
                process.effects |= {site: request} if site in process.seen else {}
            self._add_step(request, site)

    def effect_before(self, request: Request) -> str:
        """The last lasting effect before a request, on its own connection if there was one."""
        if request.windows:
            return request.windows[0].first
        return "" if request.lasting else self.last_effect(request.process)

    def last_effect(self, process: int, other_than: str = "") -> str:
        with self._lock:
            effects = [e for e in self._processes[process].effects.values() if e.site != other_than]
        return max(effects, key=lambda effect: effect.time).site if effects else ""

    def effects_after(self, request: Request) -> set[str]:
        """The sites of the lasting effects that its process has had since a request."""
        with self._lock:
            effects = self._processes[request.process].effects
            return {site for site, last in effects.items() if last.time > request.time}

    def came_after(self, target: str, request: Request) -> bool:
        return any(target in (s, s.partition("/")[0]) for s in self.effects_after(request))

    def mark(self, text: str, process: int = 0) -> None:
        with self._lock:
            self._steps.append(Step(self._since_start(time.time()), process, text))
            self._open_steps = 0

    def steps_around(self, at: float) -> list[Step]:
        with self._lock:
            steps = list(self._steps)
        before = _first_few(step for step in reversed(steps) if step.at <= at)
        after = [step for step in steps if step.at > at]
        shown = _first_few(after, 2)
        # A start-up can fill those, and hide what it did with the input that it was given again.
        rest = after[after.index(shown[-1]) + 1 :] if shown else []
        if not any(step.lasting for step in shown):
            shown += _first_few(step for step in rest if step.lasting)
        return [*reversed(before), *shown]

    def _lead_for(self, place: str | Window, now: float, process: _Process) -> str:
        if lead := self.lead:
            return lead
        if process.is_next_batch:
            is_aftermath = (
                place not in process.seen and now - self.lead_changed_at < _AFTERMATH_SECONDS
            )
            return self._last_lead if is_aftermath else ""
        if not process.working_since:
            return process.born_under
        is_starting = now - process.working_since < _AFTERMATH_SECONDS or process.is_catching_up
        if place not in process.seen and is_starting:
            return process.born_under
        is_new = place not in process.seen or (
            isinstance(place, str) and (place, "") not in self._sites
        )
        if is_new and now - self.lead_changed_at < _AFTERMATH_SECONDS and not self._lead:
            # The steady work that follows a start is soon seen for a second time.
            return "" if place in process.seen and self._last_lead == "start" else self._last_lead
        return ""

    def _note_site(self, request: Request, site: str, process: _Process) -> None:
        lead = self._lead_for(site, request.time, process)
        since = max(process.seen.get(site, process.started), self.starved_until)
        gap = 0 if lead else request.time - since
        process.seen[site] = request.time
        known = self._sites.get((site, lead))
        survivor = bool(lead) and lead != process.born_under and request.process not in self.doomed
        repeats = request.repeat == 2
        errors = request.refusable, request.contended, request.special_errors
        traits = site, lead, repeats, survivor, request.role, errors
        if known and traits in self._traits and gap <= 1.5 * known.period + 0.1:
            return
        if not known and not self._has_room_for(site):
            return
        self._traits.add(traits)
        immune = [str(action) for action in Action if not self._allows(request, action)]
        period = round(max(gap, known.period if known else 0), 2)
        effects = request.changes_state, request.lasting
        at_output = self._is_at_output(request)
        seen = SiteSeen(site, lead, *effects, immune, period, repeats, survivor, at_output)
        self._sites[site, lead] = seen
        self._news.append(seen)

    def _note_written(self, request: Request) -> None:
        if request.touches and len(self.written) < _MOST_SITES:
            self.written.update((request.resource, name) for name in request.touches.split("+"))

    def _has_room_for(self, site: str) -> bool:
        sites = {known for known, _ in self._sites}
        room = site in sites or len(sites) < _MOST_SITES
        self.overflowed |= not room
        return room

    def _note_window(self, window: Window, own: bool, request: Request, process: _Process) -> None:
        seen = WindowSeen(*window, self._lead_for(window, request.time, process), own)
        process.seen[window] = request.time
        if seen not in self._windows and not self.overflowed:
            self._windows.add(seen)
            self._news.append(seen)

    def _add_step(self, request: Request, site: str) -> None:
        """An open transaction's requests, however they alternate, become one line a site."""
        steps = self._steps
        for back in range(1, min(self._open_steps, len(steps), _STEPS_SHOWN) + 1):
            step = steps[-back]
            if (step.text, step.process) == (site, request.process):
                steps[-back] = replace(step, count=step.count + 1)
                return
            if request.lasting or step.lasting:
                break
        at = self._since_start(request.time)
        steps.append(Step(at, request.process, site, request.resource, lasting=request.lasting))
        self._open_steps += 1

    def _since_start(self, moment: float) -> float:
        return round(moment - self._origin, 3)


def _first_few(steps: Iterable[Step], times: int = 1) -> list[Step]:
    """A busy site, such as a heartbeat, must not crowd out the others."""
    shown: list[Step] = []
    repeats: Counter[tuple[str, int]] = Counter()
    for step in steps:
        repeats[step.text, step.process] += 1
        if repeats[step.text, step.process] <= _REPEATS_SHOWN:
            shown.append(step)
        if len(shown) == times * _STEPS_SHOWN:
            break
    return shown
