"""The outside world of a test sink: a log that outlives any one instance."""

import pickle
from pathlib import Path
from typing import Any, Self


class Ledger:
    """In memory, shared by copies of its sink; or in a file, shared by processes too."""

    def __init__(self, path: Path | str | None) -> None:
        self._path = None if path is None else Path(path)
        self._entries: list[Any] = []

    def append(self, entry: Any) -> None:
        if self._path is None:
            self._entries.append(entry)
            return
        with self._path.open("ab", buffering=0) as file:
            file.write(pickle.dumps(entry))

    def entries(self) -> list[Any]:
        if self._path is None or not self._path.exists():
            return list(self._entries)
        entries = []
        with self._path.open("rb") as file:
            while file.peek(1):
                entries.append(pickle.load(file))
        return entries

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[Path]]:
        if self._path is None:
            raise TypeError(
                "Another process cannot write to this one's memory, so give the test sink a path."
            )
        return type(self), (self._path,)
