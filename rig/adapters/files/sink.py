"""Exactly-once output to a directory, by writing a file aside and renaming it into place."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from rig.adapters._objects import to_json_lines
from rig.adapters._staging import Handle, StagingSink, two_phase_claim
from rig.connector import Record, StagedDataLost
from rig.connector.durability import sync


class FileSink(StagingSink):
    """Publishes one file for each checkpoint."""

    capabilities = two_phase_claim("file")
    suffix = ".jsonl"

    def __init__(self, directory: str | Path) -> None:
        super().__init__(self.suffix)
        self._directory = Path(directory)
        self._staging = self._directory / ".staged"

    def dump(self, records: Sequence[Record], file: BinaryIO) -> None:
        file.write(to_json_lines(records))

    def connect(self) -> None:
        self._staging.mkdir(parents=True, exist_ok=True)
        sync(self._directory)
        sync(self._directory.parent)

    def stage(self, name: str, records: Sequence[Record]) -> Handle:
        with (self._staging / name).open("xb") as file:
            self.dump(records, file)
        sync(self._staging / name)
        sync(self._staging)
        return {"name": name}

    def staged(self) -> list[Handle]:
        return [{"name": path.name} for path in self._staging.iterdir()]

    def commit(self, handle: Handle) -> None:
        staged = self._staging / handle["name"]
        published = self._directory / (handle["name"] + self.suffix)
        try:
            staged.rename(published)
        except FileNotFoundError as error:
            if not published.exists():
                raise StagedDataLost(f"{staged} is gone, and was never published.") from error
        sync(self._directory)

    def abort(self, handle: Handle) -> None:
        (self._staging / handle["name"]).unlink(missing_ok=True)
