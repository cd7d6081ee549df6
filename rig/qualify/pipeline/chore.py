"""Upkeep that must not take a trial's time."""

import time
from collections.abc import Callable


class Chore:
    """Work that is done every so often, or less if it would take a fifth of the time."""

    def __init__(self, work: Callable[[], object], seconds: Callable[[], float]) -> None:
        self._work, self._seconds = work, seconds
        self._done_at = self._cost = 0.0

    def __call__(self) -> None:
        if (now := time.monotonic()) >= self._done_at + max(self._seconds(), 5 * self._cost):
            before = time.thread_time()
            self._work()
            self._done_at, self._cost = now, time.thread_time() - before
