"""Keeps input flowing through every fault."""

import sys
import threading
import time
from collections.abc import Callable, Iterable
from typing import Protocol, Self

from rig.adapters._input import Message

_TICK_SECONDS = 0.04
_MOST_UNDELIVERED = 20_000


class Fed(Protocol):
    """The part of an input that a feeder needs."""

    @property
    def undelivered(self) -> int: ...

    def send(self, messages: Iterable[Message]) -> None: ...

    def flush(self) -> None: ...

    def abort(self, messages: Iterable[Message]) -> None: ...


class Feeder:
    """Sends `messages(start, stop)` from a thread, at `rate` a second and up to `limit`.

    Both may be changed at any time. A message that is not delivered raises ConnectionError.
    """

    def __init__(self, input: Fed, messages: Callable[[int, int], Iterable[Message]]) -> None:
        self.count = 0
        """No message from this one on has been sent."""
        self.rate = 0.0
        self.limit = sys.maxsize
        self._input, self._messages = input, messages
        self._goal = 0
        """What `count` is to reach, as soon as the input has room."""
        self._is_finished = False
        self._error: Exception | None = None
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    @property
    def undelivered(self) -> int:
        return self._goal - self.count + self._input.undelivered

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def burst(self, size: int) -> None:
        """Send up to `size` at once, and return when the store has them."""
        with self._lock:  # Or a steady flow would keep the queue from ever being empty.
            self._advance(size)
            self._input.flush()

    def abort(self, messages: Callable[[int], Iterable[Message]]) -> None:
        """Write `messages(count)` in a transaction that is aborted."""
        with self._lock:
            self._input.abort(messages(self.count))

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def finish(self, closing: Callable[[int], Iterable[Message]]) -> None:
        """End the input with `closing(count)`. What an earlier burst still owes is sent too."""
        with self._lock:
            self.check()
            self._is_finished = True
            self._input.send(closing(self.count))
            self._input.flush()

    def check(self) -> None:
        if self._error:
            raise self._error

    def _run(self) -> None:
        owed, then = 0.0, time.monotonic()
        try:
            while not self._stopping.wait(_TICK_SECONDS):
                now = time.monotonic()
                due, owed = divmod(owed + min(now - then, 1) * self.rate, 1)
                then = now
                with self._lock:
                    self._advance(int(due))
        except Exception as error:
            self._error = error

    def _advance(self, size: int) -> None:
        if not self._is_finished:
            self._goal = max(self._goal, min(self._goal + size, self.limit))
        while self.count < self._goal and self._input.undelivered < _MOST_UNDELIVERED:
            start, self.count = self.count, min(self._goal, self.count + _MOST_UNDELIVERED)
            self._input.send(self._messages(start, self.count))
        if self._input.undelivered:
            self._input.send(())  # It raises if a writer has given up.
