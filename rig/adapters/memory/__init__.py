"""Projection stores that live in memory, for tests that need no server."""

from collections.abc import Iterable
from threading import Lock

from rig.connector import Entry, PermanentError


class MemoryCheckpointStore:
    def __init__(self) -> None:
        self._offsets: dict[tuple[str, str], int] = {}

    def load(self, cell: str, projection: str) -> int:
        return self._offsets.get((cell, projection), 0)

    def save(self, cell: str, projection: str, offset: int) -> None:
        self._offsets[cell, projection] = offset


class MemoryJournal:
    """A replay source and its cursor."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._entries: list[Entry] = []
        self._positions: dict[str, int] = {}

    def append(self, entries: Iterable[Entry]) -> None:
        """Add the entries whose ids are new."""
        with self._lock:
            for entry in entries:
                if entry.id not in self._positions:
                    self._entries.append(entry)
                    self._positions[entry.id] = len(self._entries)

    def head(self) -> int:
        return len(self._entries)

    def replay(self, after: int) -> list[Entry]:
        return self._entries[max(after, 0) :]

    def position(self, entry: Entry) -> int:
        with self._lock:
            if entry.id not in self._positions:
                raise PermanentError(f"The journal has no entry {entry.id!r}.")
            return self._positions[entry.id]
