"""What a projection needs in order to rebuild a read model from a journal."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Entry:
    """One event in a journal."""

    id: str
    payload: str = ""


class PermanentError(Exception):
    """Trying again will not help."""


class CheckpointStore(Protocol):
    """Remembers how far each projection of each cell has read."""

    def load(self, cell: str, projection: str) -> int:
        """Return the saved offset, or 0 if there is none."""

    def save(self, cell: str, projection: str, offset: int) -> None:
        """Replace the offset, even with a lower one: a rebuild moves it back."""


class ReplaySource(Protocol):
    """A journal that can be read again."""

    def head(self) -> int:
        """Return the position of the newest entry, or 0 if there is none."""

    def replay(self, after: int) -> Iterable[Entry]:
        """Yield, in order, the entries whose position is greater than `after`."""


class Cursor(Protocol):
    """Finds an entry's place in its journal."""

    def position(self, entry: Entry) -> int:
        """Return a position of 1 or more, or raise `PermanentError` for an unknown entry."""
