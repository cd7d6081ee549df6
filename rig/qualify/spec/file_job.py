"""The user's own input files, read as the oracle reads files."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from rig.adapters._input import BaseInput, Feeding, Message
from rig.adapters._output import Shape
from rig.oracle import BadInput
from rig.oracle.messages import ColumnTypes, as_row, read_messages
from rig.oracle.tables import match
from rig.qualify.spec.ends import InputSpec
from rig.qualify.spec.job import Job
from rig.qualify.spec.loading import Codec
from rig.qualify.spec.spec import Spec
from rig.qualify.spec.spool import Spool

DELETED = "_deleted"
"""A row in which this field is true is a delete or a tombstone."""
_PARTITIONS = 4
_SAMPLED_ROWS = 10_000
_SHORTEST_LANDMARK = 5


class FileJob(Job):
    """The expected output is what fault-free runs of the pipeline write.

    Several files are fed side by side, each at the pace that makes them end together.
    """

    size: int

    def __init__(self, spec: Spec, kinds: Sequence[type[BaseInput]], scratch: Path) -> None:
        files = [
            _File(spec, source, kind, number)
            for number, (source, kind) in enumerate(zip(spec.sources, kinds, strict=True))
        ]
        self._spools = [Spool(scratch / f"input-{n}", f.messages()) for n, f in enumerate(files)]
        self.name = ", ".join(file.label for file in files)
        self.size = sum(spool.size for spool in self._spools)
        if self.size < 3:
            raise BadInput(f"{self.name} has {self.size} rows. Faults need at least 3 to aim at.")
        self.feedings = [file.feeding() for file in files]
        self.columns = {n: kind for f in self.feedings for n, kind in f.shape.columns.items()}
        self.deletes = any(file.deletes for file in files)
        self.notes = [file.note() for file in files if file.unparsed]
        self.sample = [row for file in files for row in file.sample]
        self.values = {v for row in self.sample for v in row.values() if isinstance(v, str)}
        self.landmark = _landmark(files[0].sample)
        self.order_by = list(filter(None, [spec.sources[0].partition_by]))
        # Rows with a key would collide with their own copies.
        self._abortable = {n for n, f in enumerate(files) if not (f.kind.has_rows and f.source.key)}

    def messages(self, start: int, stop: int) -> Iterable[Message]:
        return chain.from_iterable(
            spool.between(start * spool.size // self.size, stop * spool.size // self.size)
            for spool in self._spools
        )

    def aborted(self, count: int) -> Iterable[Message]:
        return (m for m in self.messages(max(0, count - 20), count) if m.input in self._abortable)


class _File:
    """What it says of the file is known once `messages` has been read to its end."""

    def __init__(self, spec: Spec, source: InputSpec, kind: type[BaseInput], number: int) -> None:
        self.source, self.kind, self.label, self._number = source, kind, str(source.file), number
        self._path = spec.directory / self.label if spec.origin else self.label
        self._named = [source.partition_by] if source.partition_by else source.key or spec.key
        self._codec = Codec(source.codec, spec.directory, "encode") if source.codec else None
        self._types = ColumnTypes()
        self._present: set[str] = set()
        self.sample: list[dict[str, Any]] = []
        self.unparsed: list[bytes] = []
        self._unparsed_count = 0
        self.deletes = False

    def messages(self) -> Iterator[Message]:
        strict = self.source.is_strict or self.kind.has_rows
        for line in read_messages(self._path, self._named, strict):
            if (row := as_row(line)) is None:
                self._unparsed_count += 1
                self.unparsed = self.unparsed or [line]
                yield Message(line, None, 0, input=self._number)
            else:
                yield self._message(line, row)

    def feeding(self) -> Feeding:
        columns, source = self._types.found, self.source
        if self.unparsed and not columns:
            raise BadInput(f"No line of {self.label} is a JSON object.")
        if source.partition_by and not match(source.partition_by, list(columns)):
            raise BadInput(f"{self.label} has no column {source.partition_by!r} to partition by.")
        key = [match(name, list(columns)) or name for name in source.key]
        shape = Shape(columns, key, bool(key), source.table, source.name)
        return Feeding(_PARTITIONS if source.partition_by else 1, shape)

    def note(self) -> str:
        count, first = self._unparsed_count, self.unparsed[0][:60].decode(errors="replace")
        return f"{self.label} has lines that do not parse, which are sent too ({count:,}): {first}"

    def _message(self, line: bytes, row: dict[str, Any]) -> Message:
        source, kind = self.source, self.kind
        can_delete = kind.has_rows or (kind.has_tombstones and not source.is_strict)
        is_delete = can_delete and row.get(DELETED) is True
        if is_delete:
            del row[DELETED]
            self.deletes = True
        self._types.add(row)
        if len(self.sample) < _SAMPLED_ROWS:
            self.sample.append(row)
        key, partition, replaces = None, 0, None
        if source.key:
            identity = self._identity(row)
            key = ",".join(map(str, identity.values()))
            if kind.has_rows:
                replaces = identity if is_delete or key in self._present else None
                (self._present.discard if is_delete else self._present.add)(key)
        if source.partition_by:
            spread_by = str(row.get(_field(source.partition_by, row)))
            key, partition = key or spread_by, zlib.crc32(spread_by.encode()) % _PARTITIONS
        if is_delete and not (source.key if kind.has_rows else key):
            raise BadInput(f"{self.label} has a row with `{DELETED}`, so its input needs a `key`.")
        value = None if is_delete else self._codec.encode(line) if self._codec else line
        return Message(value, key, partition, replaces, self._number)

    def _identity(self, row: Mapping[str, Any]) -> dict[str, Any]:
        identity = {(field := _field(name, row)): row.get(field) for name in self.source.key}
        for name in (name for name, value in identity.items() if value is None):
            shown = msgspec.json.encode(row)[:200].decode(errors="replace")
            raise BadInput(f"A row of {self.label} has no value for its key {name!r}: {shown}")
        return identity


def _field(name: str, row: Mapping[str, Any]) -> str:
    return name if name in row else match(name, list(row)) or name


def _landmark(rows: Sequence[Mapping[str, Any]]) -> object:
    counts = Counter(str(v) for row in rows for v in row.values() if type(v) in (int, str))
    own = [v for row in rows[:3] for v in row.values() if counts[str(v)] == 1]
    long_enough = [value for value in own if len(str(value)) >= _SHORTEST_LANDMARK]
    # It must not be a part of a later value either, as `order-1` is of `order-10`.
    return next((v for v in long_enough if sum(str(v) in text for text in counts) == 1), None)
