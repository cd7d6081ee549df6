"""What every operator harness has: a lifecycle, manual time, snapshots and failures."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from rig.connector import Context
from rig.engine import (
    START_OF_TIME,
    Barrier,
    Batch,
    Idle,
    ManualClock,
    Operator,
    Runtime,
    Timer,
    Watermark,
)
from rig.engine.tasks import OperatorSnapshot, OperatorTask
from rig.harness.capture import OutputCapture
from rig.harness.failures import FailurePlan, FailurePoint

_ADVICE = {
    "new": "the harness is not open yet. Call open() first, or use it in a `with` statement",
    "open": "the harness is already open. Do this once, before open() or the `with` statement",
    "closed": "the harness is closed. Make another, and restore_from() a snapshot to carry on",
}


class LifecycleError(RuntimeError):
    """A harness was used out of order."""


@dataclass(frozen=True, slots=True)
class HarnessSnapshot:
    checkpoint: int
    processing_time: int
    operator: OperatorSnapshot


class Harness:
    """Drives an operator through the task class that the runtimes use."""

    def __init__(self, operator: Operator, inputs: Sequence[int], start_time: int) -> None:
        self.operator = operator
        self.output = OutputCapture()
        self.side_outputs: dict[str, OutputCapture] = {}
        self.failures = FailurePlan()
        self.transitions: list[str] = []
        """What the harness has driven the operator through, in order."""
        self._stage = "new"
        self._clock = ManualClock(start_time)
        self.runtime = runtime = Runtime(self._clock)
        self._task = OperatorTask(Context("test"), operator, runtime, self.output.emitter, inputs)
        for timers, point in [
            (runtime.event_timers, FailurePoint.ON_EVENT_TIME_TIMER),
            (runtime.processing_timers, FailurePoint.ON_PROCESSING_TIME_TIMER),
        ]:
            timers.before_fire = partial(self.failures.reach, point)

    def register_side_output(self, tag: str) -> Self:
        self._require("new", "register a side output")
        capture = self.side_outputs[tag] = OutputCapture()
        self.output.emitter.sides[tag] = capture.emitter
        return self

    def restore_from(self, snapshot: HarnessSnapshot) -> Self:
        """Start from the snapshot's state, timers and watermark, and no earlier than its time."""
        self._require("new", "restore")
        if "restore" in self.transitions:
            raise LifecycleError("Cannot restore twice. Make a harness for each snapshot.")
        self._task.restore([snapshot.operator])
        self._clock.set(max(self._clock(), snapshot.processing_time))
        self.transitions.append("restore")
        return self

    def open(self) -> Self:
        self._require("new", "open")
        self._task.open()
        self._stage = "open"
        self.transitions.append("open")
        return self

    def close(self) -> None:
        self._begin("close")
        self._stage = "closed"
        self._task.close()

    def __enter__(self) -> Self:
        return self.open()

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if self._stage == "open":
            # An error from close() must not hide the one that failed the test.
            with suppress(*([Exception] if kind else [])):
                self.close()

    def flush(self) -> None:
        """End the input, so that the operator emits what it has left."""
        self._begin("flush")
        self._task.flush()

    def snapshot(self, checkpoint: int = 1) -> HarnessSnapshot:
        """Send a barrier through the operator, then copy its state and timers."""
        self._require("open", "snapshot")
        self.failures.reach(FailurePoint.DURING_SNAPSHOT, checkpoint)
        self.transitions.append("snapshot")
        for channel in range(len(self._task.watermarks.channels)):
            self._task.receive(channel, Barrier(checkpoint))
        return HarnessSnapshot(checkpoint, self._clock(), self._task.snapshot)

    @property
    def processing_time(self) -> int:
        return self._clock()

    def set_processing_time(self, now: int) -> None:
        """Move the clock, firing nothing."""
        self._clock.set(now)

    def advance_processing_time_to(self, now: int) -> None:
        """Move the clock, and fire the timers that are due."""
        self._require("open", "advance time")
        self._clock.set(now)
        self.transitions.append("time")
        self._task.fire_timers()

    def advance_processing_time_by(self, milliseconds: int) -> None:
        self.advance_processing_time_to(self._clock() + milliseconds)

    @property
    def current_watermark(self) -> int | None:
        delivered = self._task.watermarks.delivered
        return None if delivered == START_OF_TIME else delivered

    @property
    def event_time_timers(self) -> list[Timer]:
        return self.runtime.event_timers.pending()

    @property
    def processing_time_timers(self) -> list[Timer]:
        return self.runtime.processing_timers.pending()

    @property
    def output_values(self) -> list[Any]:
        return self.output.values

    def side_output_values(self, tag: str) -> list[Any]:
        if tag not in self.side_outputs:
            raise LookupError(f"Call register_side_output({tag!r}) before open() to capture it.")
        return self.side_outputs[tag].values

    def _process(self, channel: int, batch: Batch) -> None:
        if self._stage != "open":
            self._require("open", "process")
        armed = self.failures.rules
        if armed:
            self.failures.reach(FailurePoint.BEFORE_PROCESS_ELEMENT, *batch.values)
        self.transitions.append("process")
        self._task.receive(channel, batch)
        if armed:
            self.failures.reach(FailurePoint.AFTER_PROCESS_ELEMENT, *batch.values)

    def _control(self, channel: int, element: Watermark | Idle) -> int | None:
        """Return the watermark that reached the operator, if one did."""
        self._begin(type(element).__name__.lower())
        before = self.current_watermark
        self._task.receive(channel, element)
        return None if self.current_watermark == before else self.current_watermark

    def _begin(self, transition: str) -> None:
        self._require("open", transition)
        self.transitions.append(transition)

    def _require(self, stage: str, action: str) -> None:
        if self._stage != stage:
            raise LifecycleError(f"Cannot {action}: {_ADVICE[self._stage]}.")


class KeyedHarness(Harness):
    """Adds a view of keyed state and timers."""

    def state_value(self, key: Any, slot: str) -> Any:
        """Return what `slot` holds for `key`, or None."""
        return self._slot(slot).get(key)

    def seed_state(self, key: Any, slot: str, value: Any) -> None:
        self._slot(slot)[key] = value

    def known_keys(self, slot: str) -> list[Any]:
        return sorted(self._slot(slot))

    def has_event_time_timer(self, timestamp: int, key: Any) -> bool:
        return Timer(timestamp, key) in self.runtime.event_timers

    def has_processing_time_timer(self, timestamp: int, key: Any) -> bool:
        return Timer(timestamp, key) in self.runtime.processing_timers

    def _slot(self, slot: str) -> dict[Any, Any]:
        if slot not in self.runtime.slots:
            raise LookupError(
                f"The operator has no slot {slot!r}, only {sorted(self.runtime.slots)}. "
                "Declare slots in its open(), and open the harness before looking at them."
            )
        return self.runtime.slots[slot]
