"""Claims about a run's journal, which hold a scenario to its branch of recovery."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from rig.faults import Event, select


@dataclass(frozen=True, slots=True)
class Pin:
    claim: str
    holds: Callable[[list[Event]], object]


def unmet(pins: Iterable[Pin], events: list[Event]) -> Iterator[str]:
    """Why a run proves less than it set out to."""
    for armed in select(events, "armed"):
        if not select(events, "fired", id=armed["id"]):
            yield f"{armed['action']} at {armed['point']} never fired."
    yield from (f"Not so: {pin.claim}." for pin in pins if not pin.holds(events))


def seen(kind: str, times: int = 1, **fields: Any) -> Pin:
    """At least `times` events match. A field's value may be a predicate, such as `bool`."""
    claim = f"{times} or more {kind!r} events with {fields}"
    return Pin(claim, lambda events: len(select(events, kind, **fields)) >= times)


def never(kind: str, **fields: Any) -> Pin:
    return Pin(
        f"no {kind!r} event with {fields}", lambda events: not select(events, kind, **fields)
    )


def after_each(point: str, claim: str, holds: Callable[[Event, list[Event]], object]) -> Pin:
    """A fault fired at `point`, and `holds` accepts each such firing and the events after it."""

    def check(events: list[Event]) -> bool:
        fired = select(events, "fired", point=point)
        return bool(fired) and all(holds(f, events[events.index(f) + 1 :]) for f in fired)

    return Pin(f"after the fault at {point}, {claim}", check)


def keeps_checkpoint(point: str, kept: bool = True) -> Pin:
    def holds(fault: Event, later: list[Event]) -> bool:
        restored = [event["restored"] for event in select(later, "deployed")[:1]]
        return any((found == fault["checkpoint"]) == kept for found in restored)

    which = "the checkpoint that it hit" if kept else "an earlier checkpoint"
    return after_each(point, f"the job restores {which}", holds)


def rewinds(point: str) -> Pin:
    return keeps_checkpoint(point, kept=False)


def resolves(point: str, how: str | None) -> Pin:
    """The transaction that the fault hit is proven committed by `how`, or is refused if None."""

    def holds(fault: Event, later: list[Event]) -> bool:
        hit = {name: fault[name] for name in ("checkpoint", "subtask") if name in fault}
        verdicts = [e for e in later if e["kind"] in ("resolved", "refused")]
        first = next((e for e in verdicts if hit.items() <= e.items()), None)
        return first is not None and first.get("how") == how

    verdict = f"resolved by {how}" if how else "refused"
    return after_each(point, f"its transaction is {verdict}", holds)


def survives(*processes: str) -> Pin:
    """Each is started once. A process that ends unasked fails the run in any case."""
    return Pin(
        f"{', '.join(processes)} kept the same pid",
        lambda events: all(len(select(events, "started", process=p)) == 1 for p in processes),
    )


def _same_workers(events: list[Event]) -> bool:
    def around(election: Event) -> bool:
        cut = events.index(election)
        before, after = select(events[:cut], "deployed"), select(events[cut:], "deployed")
        return bool(before and after) and before[-1]["workers"] == after[0]["workers"]

    successions = select(events, "elected")[1:]
    return bool(successions) and all(map(around, successions))


WORKERS_OUTLIVE_THE_COORDINATOR = Pin(
    "each new coordinator deploys to the same pids", _same_workers
)
NOBODY_DIES = survives("coordinator", "worker-0", "worker-1")
