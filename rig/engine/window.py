"""The keyed event-time tumbling window."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

from rig.engine.elements import END_OF_TIME, Batch, Emitter
from rig.engine.operators import KeySelector, Operator


class Pane(NamedTuple):
    """One key's result for the window from `start` up to, but not including, `end`."""

    key: Any
    start: int
    end: int
    value: Any


class TumblingWindow(Operator):
    """Folds each key's records with `add`, and emits a `Pane` timed at the window's last instant.

    A window fires when the watermark reaches that instant, and again for each record that comes
    within `allowed_lateness` of it. Later records are counted in the metric `late_records`, and go
    to the side output `late` if that is given.
    """

    def __init__(
        self,
        size: int,
        key: KeySelector,
        initial: Callable[[], Any],
        add: Callable[[Any, Any], Any],
        *,
        allowed_lateness: int = 0,
        late: str | None = None,
    ) -> None:
        if size < 1 or allowed_lateness < 0:
            raise ValueError("A window needs a size of 1 or more, and a lateness of 0 or more.")
        self._size = size
        self._key = key
        self._initial = initial
        self._add = add
        self._lateness = allowed_lateness
        self._late = late

    def open(self) -> None:
        self._windows = self.runtime.slots["windows"]
        """Each key's accumulators, by the last instant of their window."""

    def on_batch(self, batch: Batch, out: Emitter) -> None:
        watermark, timers = self.runtime.watermark, self.runtime.event_timers
        for value, timestamp in batch:
            if timestamp is None:
                raise ValueError(f"A window needs event time: give {value!r} a timestamp.")
            last = timestamp - timestamp % self._size + self._size - 1
            if last + self._lateness <= watermark:
                self.runtime.metrics["late_records"] += 1
                if self._late:
                    out.emit_to(self._late, value, timestamp)
                continue
            key = self._key(value)
            windows = self._windows.setdefault(key, {})
            if last not in windows:
                windows[last] = self._initial()
                timers.register(last + self._lateness, key)
                if last > watermark:
                    timers.register(last, key)
            windows[last] = self._add(windows[last], value)
            if last <= watermark:
                self._emit(key, last, out)

    def on_event_timer(self, timestamp: int, out: Emitter) -> None:
        # One timer may both fire a window and expire it, or an earlier one.
        key = self.runtime.key
        windows = self._windows[key]
        if timestamp in windows:
            self._emit(key, timestamp, out)
        windows.pop(timestamp - self._lateness, None)
        if not windows:
            del self._windows[key]

    def flush(self, out: Emitter) -> None:
        self.fire_event_timers(END_OF_TIME, out)

    def _emit(self, key: Any, last: int, out: Emitter) -> None:
        value = self._windows[key][last]
        if self._lateness:
            value = deepcopy(value)  # A late record may yet change the accumulator in place.
        out.emit(Pane(key, last + 1 - self._size, last + 1, value), last)
