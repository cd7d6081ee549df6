"""What the sources share: cancelling, ending, and a position that moves only with its records."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from rig.connector import Capabilities, Context, Guarantee, Json, Source

BATCH_RECORDS = 5_000


def source_claim(name: str, **more: Any) -> Capabilities:
    return Capabilities(name, Guarantee.EXACTLY_ONCE, replayable=True, partitioned=True, **more)


class InputLost(RuntimeError):
    """Input that had yet to be read is no longer there."""


class PollingSource(Source):
    """A source whose subclass turns one position into some records and the next position."""

    def __init__(self, bounded: bool) -> None:
        """A bounded source ends once it has caught up. Any other waits for more."""
        self.resources = ExitStack()
        self._bounded = bounded
        self._cancelled = False
        self._failure: Exception | None = None

    @abstractmethod
    def connect(self, position: Json) -> Json:
        """Connect, and return the position to start from, given the restored one or None."""

    @abstractmethod
    def fetch(self, position: Json) -> tuple[Sequence[Any] | None, Json]:
        """Return what follows `position`, or None if nothing does yet, and a new position."""

    def open(self, context: Context, position: Json) -> None:
        self.context = context
        self._position = self.connect(position)

    def poll(self) -> Sequence[Any] | None:
        if self._cancelled:
            return None
        if self._failure:
            # The driver may have moved past records that were never returned.
            raise self._failure
        try:
            records, self._position = self.fetch(self._position)
        except Exception as error:
            self._failure = error
            raise
        return [] if records is None and not self._bounded else records

    def position(self) -> Json:
        return self._position

    def cancel(self) -> None:
        self._cancelled = True

    def close(self) -> None:
        self.resources.close()
