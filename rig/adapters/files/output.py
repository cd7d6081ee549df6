"""A pipeline's output in a folder."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rig.adapters._folder_output import FolderOutput, Version
from rig.adapters._output import Shape
from rig.oracle.files import UNFINISHED_SUFFIXES
from rig.servers import Namespace


class Output(FolderOutput):
    grows_in_place = True
    unfinished_suffixes = UNFINISHED_SUFFIXES

    def __init__(self, namespace: Namespace, shape: Shape) -> None:
        super().__init__(namespace, shape)
        self._folder = Path(namespace.direct_url, self.name)
        self.name = str(self._folder)

    @classmethod
    def places(cls, namespace: Namespace) -> Iterable[str]:
        return [str(path) for path in Path(namespace.direct_url).iterdir() if path.is_dir()]

    def create(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)

    adopt = create

    def files(self) -> dict[str, Version]:
        files = {}
        for folder, _, names in os.walk(self._folder):
            within = folder[len(self.name) + 1 :]
            for name in names:
                with suppress(FileNotFoundError):
                    found = os.stat(f"{folder}/{name}")  # noqa: PTH116  A Path costs more than this.
                    version = Version(found.st_mtime, (found.st_ino, found.st_size))
                    files[f"{within}/{name}" if within else name] = version
        return files

    def content(self, name: str) -> bytes:
        return (self._folder / name).read_bytes()

    @property
    def location(self) -> str:
        return self.name
