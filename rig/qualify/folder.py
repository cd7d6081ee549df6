"""A run's folder. History is appended as it happens, so a run that is cut short leaves its own.

run.json        the setup, with the format's version
history.jsonl   what happened, in order
expected.jsonl  absent if the setup names a built-in workload that can make it again
observed.jsonl  the output
logs/           what the subject printed
result.json     the verdict, which `judge` can make again from the rest
"""

import secrets
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self, TypeAlias

import msgspec

from rig.oracle import BadInput, Row, write_lines
from rig.qualify.result import FORMAT, Entry, Phase, Result, Setup

Listener: TypeAlias = Callable[[Entry], None]
"""Hears each entry as it is recorded, on any thread, but on one at a time."""


def as_json(value: Setup | Result) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def default_path() -> Path:
    return Path("rig-runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}")


class RunFolder:
    def __init__(self, path: Path, setup: Setup, listener: Listener | None = None) -> None:
        self.path, self.setup = path, setup
        self.expected, self.observed = path / "expected.jsonl", path / "observed.jsonl"
        self.logs = path / "logs"
        self._listener = listener
        self._lock = threading.Lock()
        self._origin = time.monotonic() - (time.time() - setup.started)

    @classmethod
    def create(cls, path: Path | None, setup: Setup, listener: Listener | None = None) -> Self:
        folder = cls(path or default_path(), setup, listener)
        if folder.path.exists() and (not folder.path.is_dir() or any(folder.path.iterdir())):
            raise BadInput(f"{folder.path} is in use. Name a new or empty folder for the run.")
        folder.logs.mkdir(parents=True)
        (folder.path / "run.json").write_bytes(as_json(setup))
        (folder.path / "history.jsonl").touch()
        return folder

    @classmethod
    def open(cls, path: Path) -> Self:
        try:
            raw = msgspec.json.decode((path / "run.json").read_bytes(), type=dict[str, object])
            if raw.get("format") != FORMAT:
                raise BadInput(f"{path} has format {raw.get('format')}; this rig reads {FORMAT}.")
            return cls(path, msgspec.convert(raw, Setup))
        except (OSError, msgspec.DecodeError) as error:
            raise BadInput(f"{path} is not the folder of a run: {error}") from error

    def now(self) -> float:
        return round(time.monotonic() - self._origin, 3)

    def record(self, entry: Entry) -> None:
        with self._lock:
            with (self.path / "history.jsonl").open("ab") as history:
                history.write(msgspec.json.encode(entry) + b"\n")
            if self._listener:
                self._listener(entry)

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

    def save_result(self, result: Result) -> None:
        (self.path / "result.json").write_bytes(as_json(result))
