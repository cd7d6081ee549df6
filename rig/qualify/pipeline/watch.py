"""An outside reader of the output, which remembers what it saw.

What it concludes only steers the run, except for rows that vanish. The oracle gives the verdict.
"""

import time
from collections import Counter, deque
from collections.abc import Sequence

from rig.oracle import Row, as_line
from rig.oracle.equality import Reading, Seen


class Watch:
    def __init__(self, reading: Reading, revises: bool) -> None:
        self._reading, self._revises = reading, revises
        self._lines: Counter[bytes] = Counter()
        self._ever: set[bytes] = set()
        self._gaps: deque[float] = deque(maxlen=5)
        self.rows: dict[bytes, list[bytes]] = {}
        """The contents that each identity has now."""
        self.repeated: set[bytes] = set()
        self.revised = False
        """Whether a row has been seen to change or go."""
        self.newest: list[Seen] = []
        """The rows of the last advance."""
        self.longest_gap = 0.0
        self.advances = 0
        """How many looks have shown a row that was never seen before."""
        self.advanced_at = self.changed_at = time.monotonic()

    @property
    def lines(self) -> list[bytes]:
        return list(self._lines.elements())

    @property
    def count(self) -> int:
        return self._lines.total()

    @property
    def cadence(self) -> float:
        """The usual seconds between two advances."""
        return sorted(self._gaps)[len(self._gaps) // 2] if self._gaps else 0.0

    def update(self, lines: Counter[bytes]) -> tuple[list[Seen], list[bytes]]:
        """Take in a look. Return the rows that are new, and those that have vanished."""
        before = self._lines.get
        changed = [line for line, copies in lines.items() if before(line) != copies]
        changed += self._lines.keys() - lines.keys()
        change: dict[Seen, int] = {}
        for line in changed:
            seen = self._reading(line)
            change[seen] = change.get(seen, 0) + lines.get(line, 0) - before(line, 0)
        self._lines = lines
        for (identity, content), copies in change.items():
            contents = self.rows.setdefault(identity, [])
            contents += [content] * copies
            for _ in range(-copies):
                contents.remove(content)
        gone = [seen for seen, copies in change.items() if copies < 0]
        self.revised |= bool(gone)
        vanished = [s.content for s in gone if not (self._revises and self.rows[s.identity])]
        for identity in {seen.identity for seen in change}:
            copies = len(self.rows[identity])
            (self.repeated.add if copies > 1 else self.repeated.discard)(identity)
            if not copies:
                del self.rows[identity]
        new = [seen for seen in change if seen.content not in self._ever]
        self._note(new, bool(changed))
        return new, vanished

    def _note(self, new: list[Seen], changed: bool) -> None:
        now = time.monotonic()
        if changed:
            self.changed_at = now
        if new:
            self.newest = new
            self._ever.update(seen.content for seen in new)
            if self.advances:
                self._gaps.append(now - self.advanced_at)
                self.longest_gap = max(self.longest_gap, now - self.advanced_at)
            self.advances, self.advanced_at = self.advances + 1, now


def tally(rows: Sequence[Row]) -> Counter[bytes]:
    return Counter(rows if set(map(type, rows)) <= {bytes} else map(as_line, rows))  # type: ignore[arg-type]
