"""An output that is made of files, in a folder or under a prefix."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from rig.adapters import _lakehouse as lakehouse
from rig.adapters._formats import Damaged, rows_in_file
from rig.adapters._output import BaseOutput, Shape
from rig.oracle import Row, as_line
from rig.oracle.files import is_published

if TYPE_CHECKING:
    from rig.servers import Namespace


class Version(NamedTuple):
    """It changes whenever a file's content does."""

    modified: float
    tag: Hashable


class FolderOutput(BaseOutput):
    has_order = takes_codec = True
    grows_in_place: ClassVar[bool] = False
    """Whether a reader can meet a file that is still being written."""
    unfinished_suffixes: ClassVar[tuple[str, ...]] = ()

    def __init__(self, namespace: Namespace, shape: Shape) -> None:
        super().__init__(namespace, shape)
        self.name = self.name.rstrip("/")
        self._rows: dict[Hashable, Sequence[Row]] = {}

    @abstractmethod
    def files(self) -> dict[str, Version]:
        """Every file, by its name within the output."""

    @abstractmethod
    def content(self, name: str) -> bytes:
        """Raises FileNotFoundError if it has gone."""

    @property
    @abstractmethod
    def location(self) -> str:
        """The output's path or URL, as a table's library takes it."""

    def delta_options(self) -> Mapping[str, str]:
        return {}

    def iceberg_properties(self) -> Mapping[str, str]:
        return {}

    def read(self) -> Sequence[Row]:
        return list(self._read(self.grows_in_place, remember=True))

    def read_to_end(self, timeout: float) -> Sequence[Row]:
        return list(self.stream(timeout))

    def stream(self, timeout: float | None) -> Iterator[Row]:
        if timeout is not None and self.grows_in_place:
            self._rows = {}
        return self._read(self.grows_in_place and timeout is None, remember=False)

    def _read(self, growing: bool, remember: bool) -> Iterator[Row]:
        files = self.files()
        if any(name.startswith("_spark_metadata/") for name in files):
            self.is_lakehouse = True
            committed = lakehouse.committed_by_spark(files, self.content)
            # A listing takes time, and may have a batch without the files that came just before.
            files = {name: found for name, found in self.files().items() if name in committed}
        elif (table := self._table(files)) is not None or self.is_lakehouse:
            self.is_lakehouse = True
            yield from table or ()
            return
        remembered: dict[Hashable, Sequence[Row]] = {}
        for file in sorted(files.items()):
            name = file[0]
            if all(map(is_published, name.split("/"))) and not name.endswith(
                self.unfinished_suffixes
            ):
                with suppress(FileNotFoundError):
                    rows = self._rows[file] if file in self._rows else self._parse(name, growing)
                    remembered |= {file: rows} if remember else {}
                    yield from rows
        self._rows = remembered

    def _parse(self, name: str, growing: bool) -> Sequence[Row]:
        try:
            return _as_lines(rows_in_file(name, self.content(name), self.shape, growing))
        except Damaged as error:
            # Once the file is finished, that is the pipeline's fault, and shows as a foreign row.
            return [] if growing else [str(error).encode()]

    def _table(self, files: Mapping[str, Version]) -> Sequence[Row] | None:
        """The committed rows, if the files are those of a Delta or an Iceberg table."""
        version: Hashable
        if any(name.startswith("_delta_log/") for name in files):
            if not (version := max(lakehouse.delta_commits(files), default=None)):
                return []
            if version not in self._rows:
                rows = lakehouse.read_delta(self.location, self.delta_options())
                self._rows = {version: _as_lines(rows)}
        elif lakehouse.iceberg_versions(files):
            if not (metadata := self._iceberg_metadata(files)):
                return []
            if (version := metadata) not in self._rows:
                rows = lakehouse.read_iceberg(metadata, self.iceberg_properties())
                self._rows = {version: _as_lines(rows)}
        else:
            return None
        return self._rows[version]

    def _iceberg_metadata(self, files: Mapping[str, Version]) -> str | None:
        if self.shape.catalog:
            catalog = {**self.iceberg_properties(), **self.shape.catalog}
            return lakehouse.committed_metadata(self.location, catalog)
        versions = lakehouse.iceberg_versions(files)
        # In a table that has a hint, the renaming of its metadata is the commit.
        self.provisional = lakehouse.VERSION_HINT not in files
        newest = max(versions, key=lambda name: (versions[name], files[name].modified))
        return f"{self.location}/{newest}"


def _as_lines(rows: Sequence[Row]) -> Sequence[Row]:
    """Rows are remembered as text, or each look at the output would encode them all again."""
    return list(map(as_line, rows))
