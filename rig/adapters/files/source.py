"""Replayable input from a directory."""

from pathlib import Path

from rig.adapters._objects import Batches, ObjectSource, Offsets, from_json_lines
from rig.adapters._polling import source_claim


class FileSource(ObjectSource):
    """Reads a directory's files. New files may appear, and old ones may grow by whole lines."""

    capabilities = source_claim("file-source")
    suffix = ".jsonl"

    def __init__(self, directory: str | Path, *, bounded: bool = True) -> None:
        super().__init__(bounded)
        self.directory = Path(directory)

    def size(self, path: Path) -> int:
        return path.stat().st_size

    def sizes(self) -> Offsets:
        paths = [path for path in self.directory.iterdir() if path.suffix.lower() == self.suffix]
        return {path.name: self.size(path) for path in paths}

    def read(self, name: str, offset: int) -> Batches:
        with (self.directory / name).open("rb") as file:
            file.seek(offset)
            yield from from_json_lines(name, file, offset)
