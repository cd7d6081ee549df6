"""What flows along a stream, and the emitter that operators put it in."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

START_OF_TIME = -(2**63)
END_OF_TIME = 2**63 - 1


class Timed(NamedTuple):
    """A value with its event time in milliseconds, if it has one."""

    value: Any
    timestamp: int | None = None


@dataclass(slots=True)
class Batch:
    """Records in two columns of equal length. Receivers share it, so they must not change it."""

    values: list[Any]
    timestamps: list[int | None]

    @classmethod
    def of(cls, values: Iterable[Any], timestamp: int | None = None) -> Batch:
        column = list(values)
        return cls(column, [timestamp] * len(column))

    def __iter__(self) -> Iterator[tuple[Any, int | None]]:
        return zip(self.values, self.timestamps)  # noqa: B905 - strict= is slow to parse


@dataclass(frozen=True, slots=True)
class Watermark:
    """Any later record whose event time is at or before `time` is late."""

    time: int


@dataclass(frozen=True, slots=True)
class Idle:
    """The stream has gone quiet, and must not hold back the watermark of the others."""


@dataclass(frozen=True, slots=True)
class Barrier:
    """Separates the records in a checkpoint from those after it. None follow a terminal one."""

    checkpoint: int
    terminal: bool = False


type Control = Watermark | Idle | Barrier
type Element = Batch | Control


class Emitter:
    """Gathers an operator's output into batches, and hands them to `deliver`."""

    def __init__(self, deliver: Callable[[Element], None]) -> None:
        self.timestamp: int | None = None
        """The event time of the record or timer in hand, which its output inherits."""
        self.sides: dict[str, Emitter] = {}
        self._deliver = deliver
        self._values: list[Any] = []
        self._timestamps: list[int | None] = []

    def emit(self, value: Any, timestamp: int | None = None) -> None:
        self._values.append(value)
        self._timestamps.append(self.timestamp if timestamp is None else timestamp)

    def emit_batch(self, batch: Batch) -> None:
        self._values += batch.values
        self._timestamps += batch.timestamps

    def emit_to(self, tag: str, value: Any, timestamp: int | None = None) -> None:
        """Emit to a side output."""
        if tag not in self.sides:
            raise LookupError(
                f"Nothing receives the side output {tag!r}. Call register_side_output({tag!r}) on "
                f"the harness before open(), or side_output({tag!r}) on the stream."
            )
        self.sides[tag].emit(value, self.timestamp if timestamp is None else timestamp)

    def forward(self, control: Control) -> None:
        """Send a control element to every output, behind the records emitted so far."""
        self.drain()
        self._deliver(control)
        for side in self.sides.values():
            side.forward(control)

    def drain(self) -> None:
        """Deliver the records emitted so far."""
        self.timestamp = None
        if self._values:
            batch = Batch(self._values, self._timestamps)
            self._values, self._timestamps = [], []
            self._deliver(batch)
        if self.sides:
            for side in self.sides.values():
                side.drain()
