"""What the engine lends to an operator: its state, its timers and the time."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rig.engine.elements import START_OF_TIME
from rig.engine.state import Groups, Timers, freeze, thaw


class ManualClock:
    """Processing time in milliseconds, which moves only when it is told to."""

    def __init__(self, now: int = 0) -> None:
        self._now = now

    def __call__(self) -> int:
        return self._now

    def set(self, now: int) -> None:
        if now < self._now:
            raise ValueError(
                f"Time never moves backwards: it is {self._now}, so pass that or more, not {now}."
            )
        self._now = now


@dataclass(frozen=True, slots=True)
class SavedState:
    """A copy of an operator's state and timers, which shares nothing with them."""

    slots: dict[str, Groups]
    event_timers: Groups
    processing_timers: Groups

    def __bool__(self) -> bool:
        return any([*self.slots.values(), self.event_timers, self.processing_timers])


class Runtime:
    """One operator's context. `key` and `timestamp` are those of the record or timer in hand."""

    def __init__(self, clock: Callable[[], int] | None = None) -> None:
        self.clock = clock or ManualClock()
        self.key: Any = ""
        self.timestamp: int | None = None
        self.watermark = START_OF_TIME
        self.slots: defaultdict[str, dict[Any, Any]] = defaultdict(dict)
        """All keyed state, by slot and then by key."""
        self.event_timers = Timers()
        self.processing_timers = Timers()
        self.metrics: Counter[str] = Counter()

    def value_state(self, slot: str) -> ValueState:
        return ValueState(self, self.slots[slot])

    def register_event_timer(self, timestamp: int) -> None:
        self.event_timers.register(timestamp, self.key)

    def delete_event_timer(self, timestamp: int) -> None:
        self.event_timers.delete(timestamp, self.key)

    def register_processing_timer(self, timestamp: int) -> None:
        self.processing_timers.register(timestamp, self.key)

    def delete_processing_timer(self, timestamp: int) -> None:
        self.processing_timers.delete(timestamp, self.key)

    def save(self) -> SavedState:
        return SavedState(
            {slot: freeze(slot, entries) for slot, entries in self.slots.items()},
            freeze("event timers", self.event_timers.by_key()),
            freeze("processing timers", self.processing_timers.by_key()),
        )

    def load(self, saved: SavedState, owns: Callable[[int], bool] = lambda group: True) -> None:
        """Take on the key groups of `saved` that `owns` accepts."""
        for slot, groups in saved.slots.items():
            self.slots[slot] |= thaw(groups, owns)
        self.event_timers.load(thaw(saved.event_timers, owns))
        self.processing_timers.load(thaw(saved.processing_timers, owns))


class ValueState:
    """A slot as the current key sees it."""

    __slots__ = ("_entries", "_runtime")

    def __init__(self, runtime: Runtime, entries: dict[Any, Any]) -> None:
        self._runtime = runtime
        self._entries = entries

    def get(self, default: Any = None) -> Any:
        return self._entries.get(self._runtime.key, default)

    def set(self, value: Any) -> None:
        self._entries[self._runtime.key] = value

    def clear(self) -> None:
        self._entries.pop(self._runtime.key, None)
