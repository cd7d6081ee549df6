"""When a pipeline's outputs have changed, as an outside reader has seen it."""

import time
from collections import deque


class Watch:
    def __init__(self) -> None:
        self._gaps: deque[float] = deque(maxlen=5)
        self.longest_gap = 0.0
        self.advances = 0
        """How many looks have shown a row that was never seen before."""
        self.advanced_at = self.changed_at = time.monotonic()

    @property
    def cadence(self) -> float:
        """The usual seconds between two advances."""
        return sorted(self._gaps)[len(self._gaps) // 2] if self._gaps else 0.0

    def note(self, advanced: bool, changed: bool) -> None:
        now = time.monotonic()
        if changed:
            self.changed_at = now
        if advanced:
            if self.advances:
                self._gaps.append(now - self.advanced_at)
                self.longest_gap = max(self.longest_gap, now - self.advanced_at)
            self.advances, self.advanced_at = self.advances + 1, now
