"""A run's folder. History is appended as it happens, so a run that is cut short leaves its own.

run.json                the setup, with the format's version
history.jsonl           which trials ran, and what they covered
expected.jsonl          the answer, if it is the same for every trial
result.json             the verdict, which `judge` can make again from the rest
trials/N/history.jsonl  what happened in a trial, in order
trials/N/expected.jsonl absent if the run has one, or a built-in workload can make it again
trials/N/observed.jsonl the output
trials/N/logs/          what the subject printed, and why each of the rig's waits ended

A second output has `expected-2.jsonl` and `observed-2.jsonl`, and so on.

A folder of format 1 has no `trials`. It is itself the folder of its only trial, number 0.
"""

import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Self

import msgspec

from rig.oracle import BadInput, Row, write_lines
from rig.qualify.record.history import Entry, Phase
from rig.qualify.record.result import FORMAT, Result, Setup

type Listener = Callable[[Entry, int], None]
"""Hears each entry as it is recorded, with the number of its trial, or 0 for the run's own."""


def as_json(value: Setup | Result) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def default_path() -> Path:
    return Path("rig-runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}")


def lines_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from (line.rstrip(b"\n") for line in file)


def _suffix(output: int) -> str:
    return f"-{output + 1}" if output else ""


class Folder:
    """That of a run or of a trial."""

    def __init__(
        self, path: Path, setup: Setup, listener: Listener | None = None, number: int = 0
    ) -> None:
        self.path, self.setup, self.number = path, setup, number
        self.expected, self.observed = self.expected_of(0), self.observed_of(0)
        self.logs = path / "logs"
        self.listener = listener
        self._lock = threading.Lock()
        self._origin = time.monotonic() - (time.time() - setup.started)

    def expected_of(self, output: int) -> Path:
        return self.path / f"expected{_suffix(output)}.jsonl"

    def observed_of(self, output: int) -> Path:
        return self.path / f"observed{_suffix(output)}.jsonl"

    def make(self) -> Self:
        self.logs.mkdir(parents=True)
        (self.path / "history.jsonl").touch()
        return self

    def now(self) -> float:
        return round(time.monotonic() - self._origin, 3)

    def record(self, entry: Entry) -> None:
        with self._lock:
            with (self.path / "history.jsonl").open("ab") as history:
                history.write(msgspec.json.encode(entry) + b"\n")
            if self.listener:
                self.listener(entry, self.number)

    def phase(self, name: str) -> None:
        self.record(Phase(self.now(), name))

    def history(self) -> list[Entry]:
        try:
            # A line with no end was being written when the run was killed.
            whole, _, _ = (self.path / "history.jsonl").read_bytes().rpartition(b"\n")
            return msgspec.json.Decoder(Entry).decode_lines(whole)
        except (OSError, msgspec.DecodeError) as error:
            raise BadInput(f"The history in {self.path} is damaged: {error}") from error

    def save_rows(self, path: Path, rows: Iterable[Row]) -> None:
        """Write `expected` or `observed` whole or not at all, as half of one would look a loss."""
        partial = path.with_suffix(".partial")
        try:
            with partial.open("wb") as file:
                write_lines(rows, file)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


class RunFolder(Folder):
    @classmethod
    def create(cls, path: Path | None, setup: Setup, listener: Listener | None = None) -> Self:
        folder = cls(path or default_path(), setup, listener)
        if folder.path.exists() and (not folder.path.is_dir() or any(folder.path.iterdir())):
            raise BadInput(f"{folder.path} is in use. Name a new or empty folder for the run.")
        folder.make().save_setup(setup)
        return folder

    @classmethod
    def open(cls, path: Path) -> Self:
        try:
            raw = msgspec.json.decode((path / "run.json").read_bytes(), type=dict[str, object])
            if (found := raw.get("format")) not in range(1, FORMAT + 1):
                raise BadInput(f"{path} has format {found}; this rig reads 1 to {FORMAT}.")
            return cls(path, msgspec.convert(raw, Setup))
        except (OSError, msgspec.DecodeError) as error:
            raise BadInput(f"{path} is not the folder of a run: {error}") from error

    def trial(self, number: int, listener: Listener | None = None) -> Folder:
        path = self.path / "trials" / str(number) if number else self.path
        return Folder(path, self.setup, listener, number)

    def save_setup(self, setup: Setup) -> None:
        self.setup = setup
        (draft := self.path / "run.partial").write_bytes(as_json(setup))
        draft.replace(self.path / "run.json")

    def save_result(self, result: Result) -> None:
        (self.path / "result.json").write_bytes(as_json(result))
