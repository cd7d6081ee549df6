"""The operator classes, and the stateless operators."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

from rig.engine.elements import Barrier, Batch, Element, Emitter, Watermark
from rig.engine.runtime import Runtime
from rig.engine.state import Timer

type KeySelector = Callable[[Any], Any]


class Operator:
    """Turns one stream into another. Every element reaches it through `process`."""

    @cached_property
    def runtime(self) -> Runtime:
        """Replaced by the engine before `open`. The default lets a bare operator be called."""
        return Runtime()

    def open(self) -> None:
        """Get ready. State and timers have already been restored."""

    def process(self, element: Element, out: Emitter) -> None:
        if isinstance(element, Batch):
            self.on_batch(element, out)
        elif isinstance(element, Watermark):
            self.on_watermark(element, out)
        elif isinstance(element, Barrier):
            self.on_barrier(element, out)
        else:
            out.forward(element)

    def on_batch(self, batch: Batch, out: Emitter) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define on_batch(batch, out).")

    def on_watermark(self, watermark: Watermark, out: Emitter) -> None:
        self.runtime.watermark = watermark.time
        self.fire_event_timers(watermark.time, out)
        out.forward(watermark)

    def on_barrier(self, barrier: Barrier, out: Emitter) -> None:
        """Emit anything held outside state: the snapshot is taken when this returns."""
        out.forward(barrier)

    def on_event_timer(self, timestamp: int, out: Emitter) -> None:
        """Handle a timer of `self.runtime.key`."""

    def on_processing_timer(self, timestamp: int, out: Emitter) -> None:
        """Handle a timer of `self.runtime.key`."""

    def flush(self, out: Emitter) -> None:
        """Emit what is left at the end of the input."""

    def close(self) -> None:
        """Release resources."""

    def fire_event_timers(self, now: int, out: Emitter) -> None:
        self.runtime.event_timers.fire(now, partial(self._fire, out, event_time=True))

    def fire_processing_timers(self, now: int, out: Emitter) -> None:
        self.runtime.processing_timers.fire(now, partial(self._fire, out, event_time=False))

    def _fire(self, out: Emitter, timer: Timer, event_time: bool) -> None:
        self.runtime.key = timer.key
        self.runtime.timestamp = out.timestamp = timer.timestamp if event_time else None
        (self.on_event_timer if event_time else self.on_processing_timer)(timer.timestamp, out)


class CoOperator(Operator):
    """Turns two streams into one. It sees their combined watermark and their aligned barriers."""

    def on_left(self, batch: Batch, out: Emitter) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define on_left(batch, out).")

    def on_right(self, batch: Batch, out: Emitter) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define on_right(batch, out).")


class Map(Operator):
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def on_batch(self, batch: Batch, out: Emitter) -> None:
        out.emit_batch(Batch([self._function(value) for value in batch.values], batch.timestamps))


class FlatMap(Operator):
    def __init__(self, function: Callable[[Any], Iterable[Any]]) -> None:
        self._function = function

    def on_batch(self, batch: Batch, out: Emitter) -> None:
        for value, timestamp in batch:
            out.emit_batch(Batch.of(self._function(value), timestamp))


class Split(Operator):
    """Sends each record to the side output that `branch` names."""

    def __init__(self, branch: Callable[[Any], str]) -> None:
        self._branch = branch

    def on_batch(self, batch: Batch, out: Emitter) -> None:
        for value, timestamp in batch:
            out.emit_to(self._branch(value), value, timestamp)
