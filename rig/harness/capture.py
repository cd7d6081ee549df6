"""Records what an operator emits."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from rig.engine import Barrier, Batch, Element, Emitter, Timed, Watermark
from rig.engine.elements import Control


class OutputCapture:
    """The elements sent to `emitter`, in order, and views of them."""

    def __init__(self) -> None:
        # In columns, because an object kept for each element would burden the garbage collector.
        self._values: list[Any] = []
        self._timestamps: list[int | None] = []
        self._outline: list[int | Control] = []
        """Each control element, and the length of each batch."""
        self.emitter = Emitter(self._keep)

    @property
    def events(self) -> list[Element]:
        self.emitter.drain()
        values, timestamps = iter(self._values), iter(self._timestamps)
        return [
            Batch(list(islice(values, part)), list(islice(timestamps, part)))
            if isinstance(part, int)
            else part
            for part in self._outline
        ]

    @property
    def values(self) -> list[Any]:
        self.emitter.drain()
        return list(self._values)

    @property
    def records(self) -> list[Timed]:
        return list(map(Timed, self.values, self._timestamps, strict=False))

    @property
    def watermarks(self) -> list[int]:
        return [part.time for part in self._outline if isinstance(part, Watermark)]

    @property
    def barriers(self) -> list[Barrier]:
        return [part for part in self._outline if isinstance(part, Barrier)]

    @property
    def value_count(self) -> int:
        self.emitter.drain()
        return len(self._values)

    @property
    def empty(self) -> bool:
        """Whether nothing at all was emitted, not even a watermark."""
        self.emitter.drain()
        return not self._outline

    def any_value(self, predicate: Callable[[Any], object]) -> bool:
        return any(map(predicate, self.values))

    def count_values(self, predicate: Callable[[Any], object]) -> int:
        return sum(1 for value in self.values if predicate(value))

    def take_events(self) -> list[Element]:
        """Return the events and forget them, so that each phase of a test starts afresh."""
        events = self.events
        self._values, self._timestamps, self._outline = [], [], []
        return events

    def clear(self) -> None:
        self.take_events()

    def _keep(self, element: Element) -> None:
        if isinstance(element, Batch):
            self._values += element.values
            self._timestamps += element.timestamps
            self._outline.append(len(element.values))
        else:
            self._outline.append(element)
