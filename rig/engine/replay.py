"""Exactly-once output through a sink whose prepared transactions can be lost.

A checkpoint of such a sink may end up committed by some subtasks only. The job then goes back to
an earlier one, and the subtasks that did commit must not publish their share again. So each commit
leaves a receipt saying which event time it covered, and a replay drops output up to that time.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

from rig.connector import CommittingSink, Context, Json
from rig.engine.elements import END_OF_TIME, START_OF_TIME, Barrier, Batch, Element
from rig.engine.sinks import CommittingSinkTask, Reach, SinkSnapshot


@runtime_checkable
class ResolvingSink(Protocol):
    """A `CommittingSink` that claims `commit_recoverable=False`."""

    def resolve(self, handle: Json) -> str:
        """Without being opened, see that `handle` is committed, and say how that is known.

        `StagedDataLost` means that it never will be. Any other exception is no verdict.
        """


@dataclass(frozen=True, slots=True)
class Receipts:
    horizon: int | None
    """The latest event time that this subtask's receipts cover, if the replay is not past it."""
    write: Callable[[int, int | None], None]
    """Durably records that a checkpoint was committed, and the time that it covered."""


class ReceiptedSinkTask(CommittingSinkTask):
    def __init__(
        self,
        context: Context,
        channels: int,
        sink: CommittingSink,
        reach: Reach,
        receipts: Receipts,
    ) -> None:
        super().__init__(context, channels, sink, reach)
        self._write_receipt = receipts.write
        self._horizon = receipts.horizon
        self._latest = START_OF_TIME
        """The latest event time in this interval. A late or untimed record makes it endless."""
        self._covers: int | None = None
        self._suppressed = 0

    def _deliver(self, channel: int, element: Element) -> None:
        if not isinstance(element, Batch):
            return
        watermark, fresh = self.watermarks.delivered, Batch([], [])
        for value, timestamp in element:
            if timestamp is None or timestamp <= watermark:
                self._latest = END_OF_TIME + 1
            elif self._horizon is not None and timestamp <= self._horizon:
                self._suppressed += 1
                continue
            else:
                self._latest = max(self._latest, timestamp)
            fresh.values.append(value)
            fresh.timestamps.append(timestamp)
        if fresh.values:
            super()._deliver(channel, fresh)

    def _checkpoint(self, barrier: Barrier) -> SinkSnapshot:
        watermark = self.watermarks.delivered
        # Output that is out of step with the watermark gets no cover: better repeated than lost.
        self._covers = watermark if self._latest <= watermark else None
        self._latest = START_OF_TIME
        if self._horizon is not None and self._horizon <= watermark:
            self._horizon = None
        suppressed, self._suppressed = self._suppressed, 0
        snapshot = super()._checkpoint(barrier)
        return replace(snapshot, covers=self._covers, horizon=self._horizon, suppressed=suppressed)

    def _step(self, point: str) -> None:
        if point == "sink.after_external_commit":
            super()._step("sink.between_commit_and_receipt")
            self._write_receipt(self._checkpoint_id, self._covers)
        super()._step(point)
