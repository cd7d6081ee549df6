"""Keeps a test that disrupts a server apart from the tests in other processes."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


class Gate:
    """A readers-writer lock on all of a pool's servers, since one each could deadlock."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._file: IO[str] | None = None
        self._holders = 0
        self.exclusive = False

    @contextmanager
    def shared(self) -> Iterator[None]:
        if not self._holders:
            self._take(fcntl.LOCK_SH)
        self._holders += 1
        try:
            yield
        finally:
            self._holders -= 1
            if not self._holders:
                self._release()

    def seize(self) -> None:
        """Wait until we are alone, and stay so until the last `shared` block ends."""
        if self._holders and not self.exclusive:
            self._release()
            self._take(fcntl.LOCK_EX)
            self.exclusive = True

    def _take(self, mode: int) -> None:
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Whoever waits holds the turnstile, so a stream of readers cannot starve a writer.
        with (self._directory / "turnstile").open("w") as turnstile:
            fcntl.flock(turnstile, fcntl.LOCK_EX)
            self._file = (self._directory / "gate").open("w")
            fcntl.flock(self._file, mode)

    def _release(self) -> None:
        if self._file:
            # Closing is not enough while a forked child has the file too.
            fcntl.flock(self._file, fcntl.LOCK_UN)
            self._file.close()
        self._file, self.exclusive = None, False
