"""Looks for proof that a pipeline records its position as it runs, and resumes from it."""

from collections.abc import Iterable

from rig.faults.wire.intake import Cursor


class Resumption:
    """The proof is a process that starts further on than any before it, with only kills between.

    A position that was saved on the way out proves nothing: a crash leaves no time for that.
    """

    def __init__(self) -> None:
        self.seen = False
        self._starts: dict[tuple[str, int], int] = {}
        self._in_doubt: set[tuple[str, int]] = set()

    def doubt(self) -> None:
        """A process has had the chance to save its position as it ended."""
        self._in_doubt = set(self._starts)

    def note(self, cursors: Iterable[Cursor]) -> None:
        """Call it once for each cursor, when a process first asks for that partition."""
        for cursor in cursors:
            place = cursor.log, cursor.partition
            known, trusted = self._starts.get(place), place not in self._in_doubt
            self.seen |= known is not None and trusted and cursor.first > known
            self._starts[place] = max(known or 0, cursor.first)
            self._in_doubt.discard(place)
