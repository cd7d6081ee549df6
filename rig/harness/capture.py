"""Records what an operator emits."""

from collections.abc import Callable, Iterator
from typing import Any

from rig.engine import Barrier, Batch, Element, Emitter, Timed, Watermark


class OutputCapture:
    """The elements sent to `emitter`, in order, and views of them."""

    def __init__(self) -> None:
        self._events: list[Element] = []
        self.emitter = Emitter(self._events.append)

    @property
    def events(self) -> list[Element]:
        self.emitter.drain()
        return list(self._events)

    @property
    def values(self) -> list[Any]:
        values = []
        for batch in self._batches():
            values += batch.values
        return values

    @property
    def records(self) -> list[Timed]:
        return [Timed(*record) for batch in self._batches() for record in batch]

    @property
    def watermarks(self) -> list[int]:
        return [event.time for event in self.events if isinstance(event, Watermark)]

    @property
    def barriers(self) -> list[Barrier]:
        return [event for event in self.events if isinstance(event, Barrier)]

    @property
    def value_count(self) -> int:
        return sum(len(batch.values) for batch in self._batches())

    @property
    def empty(self) -> bool:
        """Whether nothing at all was emitted, not even a watermark."""
        return not self.events

    def any_value(self, predicate: Callable[[Any], object]) -> bool:
        return any(map(predicate, self.values))

    def count_values(self, predicate: Callable[[Any], object]) -> int:
        return sum(1 for value in self.values if predicate(value))

    def take_events(self) -> list[Element]:
        """Return the events and forget them, so that each phase of a test starts afresh."""
        events = self.events
        self._events.clear()
        return events

    def clear(self) -> None:
        self.take_events()

    def _batches(self) -> Iterator[Batch]:
        return (event for event in self.events if isinstance(event, Batch))
