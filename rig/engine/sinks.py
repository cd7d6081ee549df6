"""Runs a sink connector through checkpoints."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from rig.connector import Committer, CommittingSink, Context, Json, Sink
from rig.engine.alignment import Watermarks
from rig.engine.elements import Barrier, Batch, Element
from rig.engine.tasks import InputTask

type Reach = Callable[..., None]
"""Told the name of each step at which a fault can be aimed, and the details as keywords."""


@runtime_checkable
class ElementSink(Protocol):
    """A sink that is given whole elements, event times and all, in place of `write`."""

    def accept(self, element: Element) -> None: ...


@dataclass(frozen=True, slots=True)
class SinkSnapshot:
    watermarks: Watermarks
    handles: tuple[Json, ...] = ()
    records: int = 0
    """How many records the checkpoint publishes."""
    covers: int | None = None
    """Once it has done so, all output up to this event time is published."""
    horizon: int | None = None
    """Output up to this event time was published by an earlier attempt."""
    suppressed: int = 0
    """How many records of this interval were dropped for that reason."""


class SinkTask(InputTask):
    """Flushes a plain sink at each barrier."""

    def __init__(self, context: Context, channels: int, sink: Sink) -> None:
        super().__init__(context, channels)
        self._sink = sink
        self._accept = sink.accept if isinstance(sink, ElementSink) else None

    def restore(self, snapshots: Sequence[SinkSnapshot]) -> None:
        self._restore_watermarks([snapshot.watermarks for snapshot in snapshots])

    def open(self) -> None:
        self._sink.open(self.context)

    def close(self) -> None:
        self._sink.close()

    def _deliver(self, channel: int, element: Element) -> None:
        if self._accept:
            self._accept(element)
        elif isinstance(element, Batch):
            self._sink.write(element.values)

    def _checkpoint(self, barrier: Barrier) -> SinkSnapshot:
        self._sink.flush()
        return SinkSnapshot(deepcopy(self.watermarks))


class CommittingSinkTask(InputTask):
    """Prepares at each barrier, and commits when told that the checkpoint is complete."""

    def __init__(self, context: Context, channels: int, sink: CommittingSink, reach: Reach) -> None:
        super().__init__(context, channels)
        self._committer = Committer(sink, self._step)
        self._reach = reach
        self._restored: list[Json] = []
        self._written = 0
        self._sealed = 0
        self._checkpoint_id = 0

    def restore(self, snapshots: Sequence[SinkSnapshot]) -> None:
        self._restore_watermarks([snapshot.watermarks for snapshot in snapshots])
        mine = [saved for subtask, saved in enumerate(snapshots) if self.context.owns(subtask)]
        self._restored = [handle for saved in mine for handle in saved.handles]

    def open(self) -> None:
        self._committer.open(self.context, self._restored)

    def commit(self, checkpoint: int) -> None:
        self._committer.commit(checkpoint)

    def abort(self, checkpoint: int) -> None:
        self._committer.abort(checkpoint)

    def close(self) -> None:
        self._committer.close()

    def _deliver(self, channel: int, element: Element) -> None:
        if isinstance(element, Batch):
            self._written += len(element.values)
            self._committer.write(element.values)

    def _checkpoint(self, barrier: Barrier) -> SinkSnapshot:
        self._checkpoint_id = barrier.checkpoint
        self._sealed, self._written = self._written, 0
        self._committer.prepare(barrier.checkpoint)
        handles = tuple(self._committer.pending.values())
        return SinkSnapshot(deepcopy(self.watermarks), handles, self._sealed)

    def _step(self, point: str) -> None:
        subtask, checkpoint = self.context.subtask, self._checkpoint_id
        self._reach(point, at_risk=self._sealed, subtask=subtask, checkpoint=checkpoint)
