"""A task runs one instance of one node. The harness and both runtimes drive these classes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from rig.connector import Context
from rig.engine.alignment import Barriers, Watermarks
from rig.engine.elements import (
    START_OF_TIME,
    Barrier,
    Batch,
    Element,
    Emitter,
    Idle,
    Watermark,
)
from rig.engine.operators import CoOperator, Operator
from rig.engine.runtime import Runtime, SavedState
from rig.engine.state import owner


class Task(ABC):
    def __init__(self, context: Context) -> None:
        self.context = context
        self.snapshot: Any = None
        """This task's part of the checkpoint in progress, once the barrier has passed."""

    @abstractmethod
    def restore(self, snapshots: Sequence[Any]) -> None:
        """Before `open`, take this task's share of what all of the node's tasks saved."""

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


class InputTask(Task):
    """A task that combines the watermarks of its input channels and aligns their barriers."""

    def __init__(self, context: Context, channels: int) -> None:
        super().__init__(context)
        self.watermarks = Watermarks([START_OF_TIME] * channels)
        self.barriers = Barriers(channels)

    @abstractmethod
    def _deliver(self, channel: int, element: Element) -> None: ...

    @abstractmethod
    def _checkpoint(self, barrier: Barrier) -> Any:
        """Handle an aligned barrier, and return the snapshot."""

    def receive(self, channel: int, element: Element) -> None:
        if channel in self.barriers.blocked:
            self.barriers.held.append((channel, element))
        elif isinstance(element, Batch):
            if channel in self.watermarks.idle:
                self.watermarks.advance(channel)
            self._deliver(channel, element)
        elif isinstance(element, Barrier):
            self._align(channel, element)
        else:
            self._combine(channel, element)

    def _align(self, channel: int, barrier: Barrier) -> None:
        if self.barriers.arrive(channel, barrier):
            held = self.barriers.release()
            self.snapshot = self._checkpoint(barrier)
            for waiting in held:
                self.receive(*waiting)

    def _combine(self, channel: int, element: Watermark | Idle) -> None:
        watermarks = self.watermarks
        if isinstance(element, Watermark):
            watermarks.advance(channel, element.time)
        else:
            watermarks.idle.add(channel)
        if len(watermarks.idle) == len(watermarks.channels):
            self._deliver(channel, element)
        elif (combined := watermarks.combined()) > watermarks.delivered:
            self._deliver(channel, Watermark(combined))
            watermarks.delivered = combined

    def _restore_watermarks(self, saved: Sequence[Watermarks]) -> None:
        channels = len(self.watermarks.channels)
        if len(saved) == self.context.parallelism and len(saved[0].channels) == channels:
            self.watermarks = deepcopy(saved[self.context.subtask])
        else:
            lowest = min(watermarks.delivered for watermarks in saved)
            self.watermarks = Watermarks([lowest] * channels, delivered=lowest)


@dataclass(frozen=True, slots=True)
class OperatorSnapshot:
    state: SavedState
    watermarks: Watermarks


class OperatorTask(InputTask):
    """`inputs` says which input of the operator, 0 or 1, each channel feeds."""

    def __init__(
        self,
        context: Context,
        operator: Operator,
        runtime: Runtime,
        out: Emitter,
        inputs: Sequence[int],
        keyed: bool = False,
    ) -> None:
        super().__init__(context, len(inputs))
        self.operator = operator
        self.runtime = operator.runtime = runtime
        self.out = out
        self._keyed = keyed
        self._on_batch = None
        if isinstance(operator, CoOperator):
            self._on_batch = [(operator.on_left, operator.on_right)[side] for side in inputs]

    def restore(self, snapshots: Sequence[OperatorSnapshot]) -> None:
        subtask, parallelism = self.context.subtask, self.context.parallelism
        if len(snapshots) == parallelism:
            self.runtime.load(snapshots[subtask].state)
        elif self._keyed:
            for snapshot in snapshots:
                self.runtime.load(snapshot.state, lambda g: owner(g, parallelism) == subtask)
        elif any(snapshot.state for snapshot in snapshots):
            raise ValueError(
                f"State that has no key cannot be dealt out again. Restore at parallelism "
                f"{len(snapshots)}, or put key_by() before this operator."
            )
        self._restore_watermarks([snapshot.watermarks for snapshot in snapshots])
        self.runtime.watermark = self.watermarks.delivered

    def open(self) -> None:
        self.operator.open()

    def fire_timers(self) -> None:
        self.operator.fire_processing_timers(self.runtime.clock(), self.out)
        self.out.drain()

    def flush(self) -> None:
        self.operator.flush(self.out)
        self.out.drain()

    def close(self) -> None:
        self.operator.close()

    def _deliver(self, channel: int, element: Element) -> None:
        if self._on_batch and isinstance(element, Batch):
            self._on_batch[channel](element, self.out)
        else:
            self.operator.process(element, self.out)
        self.out.drain()

    def _checkpoint(self, barrier: Barrier) -> OperatorSnapshot:
        if barrier.terminal:
            self.flush()
        self._deliver(0, barrier)
        return OperatorSnapshot(self.runtime.save(), deepcopy(self.watermarks))
