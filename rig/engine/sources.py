"""Runs a source connector: polls it, keeps its event time, and starts each barrier."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from rig.connector import Context, Json, Source, through_json
from rig.engine.elements import (
    END_OF_TIME,
    START_OF_TIME,
    Barrier,
    Emitter,
    Idle,
    Timed,
    Watermark,
)
from rig.engine.tasks import Task


@dataclass(frozen=True, slots=True)
class EventTime:
    """Reads each record's event time. None may be more than `lag` behind an earlier one."""

    timestamp: Callable[[Any], int]
    lag: int = 0


@dataclass(slots=True)
class Split:
    """How far one instance of the connector has come."""

    position: Json = None
    watermark: int = START_OF_TIME


class SourceTask(Task):
    """Runs an instance of the connector for each split that falls to this subtask.

    The connector is told that it is subtask `split` of `splits`, whatever the job's parallelism. So
    positions stay opaque across a rescale, and a split that is read early cannot make another late.
    Besides plain values, `poll` may return `Timed`, `Watermark` and `Idle`.
    """

    def __init__(
        self,
        context: Context,
        create: Callable[[], Source],
        splits: int,
        event_time: EventTime | None,
        out: Emitter,
    ) -> None:
        super().__init__(context)
        self._create = create
        self._split_count = splits
        self._event_time = event_time
        self._out = out
        self._splits = {index: Split() for index in range(splits) if context.owns(index)}
        self._sources: dict[int, Source] = {}
        self._reading = list(self._splits)
        self._idle: set[int] = set()
        self._announced = START_OF_TIME
        self._unacknowledged: dict[int, Split] = {}
        self._cleanup = ExitStack()

    @property
    def exhausted(self) -> bool:
        return not self._reading

    def restore(self, snapshots: Sequence[dict[int, Split]]) -> None:
        saved = {index: split for snapshot in snapshots for index, split in snapshot.items()}
        if len(saved) != self._split_count:
            raise ValueError(
                f"The checkpoint has {len(saved)} splits, so pass splits={len(saved)}."
            )
        self._splits = {index: replace(saved[index]) for index in self._splits}

    def open(self) -> None:
        for index, split in self._splits.items():
            source = self._sources[index] = self._create()
            context = replace(self.context, subtask=index, parallelism=self._split_count)
            source.open(context, through_json(split.position, "position"))
            self._cleanup.callback(source.close)

    def poll(self) -> int:
        """Poll each split once, and return how many items came."""
        count = 0
        for index in list(self._reading):
            items = self._sources[index].poll()
            if items is None:
                self._reading.remove(index)
                self._idle.discard(index)
            else:
                count += len(items)
                self._emit(index, items)
        self._announce()
        return count

    def trigger(self, barrier: Barrier) -> None:
        self.snapshot = self._unacknowledged = {
            index: Split(through_json(self._sources[index].position(), "position"), split.watermark)
            for index, split in self._splits.items()
        }
        self._out.forward(barrier)

    def acknowledge(self) -> None:
        """The job will never again go back beyond the last barrier."""
        for index, split in self._unacknowledged.items():
            self._sources[index].acknowledge(split.position)

    def close(self) -> None:
        self._cleanup.close()

    def _emit(self, index: int, items: Sequence[Any]) -> None:
        split, event_time = self._splits[index], self._event_time
        for item in items:
            if isinstance(item, Idle):
                self._idle.add(index)
                if self._idle.issuperset(self._reading):
                    self._out.forward(item)
                continue
            self._idle.discard(index)
            if isinstance(item, Watermark):
                split.watermark = max(split.watermark, item.time)
                self._announce()
            elif isinstance(item, Timed):
                self._out.emit(*item)
            elif event_time:
                timestamp = event_time.timestamp(item)
                split.watermark = max(split.watermark, timestamp - event_time.lag - 1)
                self._out.emit(item, timestamp)
            else:
                self._out.emit(item)

    def _announce(self) -> None:
        self._out.drain()
        times = (self._splits[i].watermark for i in self._reading if i not in self._idle)
        lowest = min(times, default=self._announced if self._reading else END_OF_TIME)
        if lowest > self._announced:
            self._announced = lowest
            self._out.forward(Watermark(lowest))
