"""A job's durable records, in a directory that also fences those who should no longer write.

    attempt-7/leader
    attempt-7/checkpoint-12/{snapshot-K, COMPLETED, receipt-K, CONFIRMED}

Each recovery renames `attempt-N`. Anyone who was frozen, and wakes up in the middle of a write,
finds that the path has gone. Checking a lease before the write could not promise that.
"""

import pickle
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from rig.connector.durability import sync
from rig.engine.subtask import Checkpoint
from rig.faults import wait_for

FORMAT = b"stream-rig checkpoint 1\n"


class Fenced(Exception):
    """A later attempt has taken the store over."""


class Store:
    """One attempt's view. Checkpoint 0 stands for none."""

    def __init__(self, root: Path, attempt: int) -> None:
        self.attempt = attempt
        self._root = root
        self._directory = root / f"attempt-{attempt}"

    @classmethod
    def take_over(cls, root: Path) -> Store:
        """Fence whoever has the store now. `create` must have made it."""

        def seize() -> Store | None:
            with suppress(Fenced):  # It was renamed as we looked.
                return cls(root, max(_numbers(root, "attempt-*"), default=0)).next_attempt()
            return None

        return wait_for(seize, f"a job's store in {root}", timeout=10)

    @staticmethod
    def create(root: Path) -> None:
        # Private, because what is read from it is unpickled.
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not _numbers(root, "attempt-*"):
            (root / "attempt-0").mkdir(mode=0o700)

    @staticmethod
    def leader(root: Path) -> Any:
        """Return what the latest coordinator announced, or None if it cannot be read just now."""
        with suppress(FileNotFoundError):
            for path in root.glob("attempt-*/leader"):
                return _read(path)
        return None

    def next_attempt(self) -> Self:
        successor = type(self)(self._root, self.attempt + 1)
        try:
            self._directory.rename(successor._directory)
        except OSError:
            self.check()
            raise
        with successor._fenced():
            sync(self._root)
            # A rename that had already looked up its path could otherwise still land.
            for unfinished in list(successor._directory.rglob("*.partial")):
                unfinished.unlink(missing_ok=True)
        return successor

    def check(self) -> None:
        if not self._directory.exists():
            raise Fenced(f"Attempt {self.attempt} has been superseded.")

    def announce(self, leader: Any) -> None:
        self._write(self._directory / "leader", leader)

    def begin(self) -> int:
        """Reserve an id higher than any that was used before, even by a failed checkpoint."""
        with self._fenced():
            checkpoint = max(_numbers(self._directory, "checkpoint-*"), default=0) + 1
            self._path(checkpoint).mkdir()
            sync(self._directory)
        return checkpoint

    def write(self, checkpoint: int, name: str, value: Any = None) -> None:
        self._write(self._path(checkpoint) / name, value)

    def latest(self, marker: str) -> int:
        with self._fenced():
            found = _numbers(self._directory, "checkpoint-*")
            return max((n for n in found if (self._path(n) / marker).exists()), default=0)

    def load(self, checkpoint: int) -> Checkpoint | None:
        if not checkpoint:
            return None
        directory = self._path(checkpoint)
        with self._fenced():
            subtasks = range(_read(directory / "COMPLETED"))
            snapshots = tuple(_read(directory / f"snapshot-{subtask}") for subtask in subtasks)
        return Checkpoint(checkpoint, snapshots)

    def receipts(self, after: int) -> list[Any]:
        with self._fenced():
            later = [n for n in _numbers(self._directory, "checkpoint-*") if n > after]
            return [_read(path) for n in later for path in self._path(n).glob("receipt-*[0-9]")]

    def prune(self, before: int) -> None:
        with self._fenced():
            for checkpoint in _numbers(self._directory, "checkpoint-*"):
                if checkpoint < before:
                    shutil.rmtree(self._path(checkpoint))

    def _path(self, checkpoint: int) -> Path:
        return self._directory / f"checkpoint-{checkpoint}"

    def _write(self, path: Path, value: Any) -> None:
        partial = path.with_suffix(".partial")
        with self._fenced():
            partial.write_bytes(FORMAT + pickle.dumps(value))
            sync(partial)
            partial.rename(path)
            sync(path.parent)

    @contextmanager
    def _fenced(self) -> Iterator[None]:
        """Whatever was seen or went wrong in the block means nothing if the store moved away."""
        try:
            yield
        except OSError:
            self.check()
            raise
        self.check()


def _numbers(directory: Path, pattern: str) -> list[int]:
    return [int(path.name.rpartition("-")[2]) for path in directory.glob(pattern)]


def _read(path: Path) -> Any:
    data = path.read_bytes()
    if not data.startswith(FORMAT):
        raise ValueError(f"{path} is damaged, or is from another version of the rig.")
    return pickle.loads(data.removeprefix(FORMAT))
