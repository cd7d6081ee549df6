"""Opens one side of a comparison: a file, a folder, a pattern, or rows in memory."""

import os
import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rig.oracle.database import Database, reading
from rig.oracle.equality import folded
from rig.oracle.files import codec, decompressed, find_parts
from rig.oracle.formats.delimited import Csv
from rig.oracle.formats.json_lines import JsonLines
from rig.oracle.formats.parquet import Parquet
from rig.oracle.formats.table import Table
from rig.oracle.rows import BadInput, Row, Rows, write_lines

_JSON_SUFFIXES = {".jsonl", ".ndjson", ".json"}


def match(name: str, names: Sequence[str]) -> str | None:
    """The one of `names` that is `name`, or else the only one that differs just in case."""
    alike = [other for other in names if folded(other) == folded(name)]
    return name if name in names else alike[0] if len(alike) == 1 else None


@dataclass(frozen=True, slots=True)
class Side:
    label: str
    tables: list[Table]
    is_file: bool

    @property
    def size(self) -> int:
        """The bytes of its files."""
        return sum(path.stat().st_size for table in self.tables for path in table.files)

    def unparseable(self, flagged: int) -> tuple[int, list[str]]:
        """Count and show the broken rows, after a scan that met `flagged` of them."""
        found = [table.unparseable(flagged) for table in self.tables]
        shown = [line for _, lines in found for line in lines]
        return flagged + sum(left_out for left_out, _ in found), shown

    def learn_from(self, error: Exception) -> bool:
        """Whether an error has only shown how to read this side, so that a new attempt is due."""
        return any(isinstance(t, JsonLines) and t.learn_from(error) for t in self.tables)


def open_side(database: Database, rows: Rows, name: str, key: Sequence[str]) -> Side:
    if not isinstance(rows, str | os.PathLike):
        return _spooled(database, rows, name, f"the {name} output")
    tables: dict[Hashable, Table] = {}
    for number, part in enumerate(find_parts(rows)):
        table = open_table(database, part.path, f"{name}_{number}", key)
        table.partition = part.partition
        alike = type(table), table.layout, tuple(part.partition.items())
        tables.setdefault(alike, table).files.update(table.files)
    if not tables:
        return _spooled(database, [], name, os.fspath(rows))
    return Side(os.fspath(rows), list(tables.values()), is_file=True)


def _spooled(database: Database, rows: Iterable[Row], name: str, label: str) -> Side:
    path = database.folder / name
    with path.open("wb") as spool:
        write_lines(rows, spool)
    return Side(label, [JsonLines(database, path, label)], is_file=False)


def open_table(database: Database, given: Path, name: str, key: Sequence[str]) -> Table:
    """Tell a file's format from its content."""
    path, label = database.folder / name, str(given)
    with given.open("rb") as file:
        if codec(file):
            # The comparison reads a file several times, and a plain one with every thread.
            with path.open("wb") as copy:
                copy.writelines(decompressed(file, label))
        else:
            # DuckDB would take * or [ in the user's own path for a pattern.
            path.symlink_to(given.resolve())
    with path.open("rb") as file:
        start = file.read(4096)
    if start.startswith(b"PAR1") and b"\0" in start:
        with reading(label):
            return Parquet(database, path, label)
    text = start.removeprefix(b"\xef\xbb\xbf").lstrip()
    if re.match(rb"\[\s*\{", text):
        raise BadInput(f"{label} is one JSON array. Save it as JSON Lines, one object a line.")
    if start.startswith(b"PK\3\4") or start[257:263] in (b"ustar\0", b"ustar "):
        raise BadInput(f"{label} is an archive or a workbook. Unpack it, or save it as CSV.")
    try:
        if b"\0" in text[:4]:
            raise UnicodeError
        suffixes = {suffix.lower() for suffix in given.suffixes[-2:]}
        named_json = suffixes & _JSON_SUFFIXES and ".csv" not in suffixes
        if not text or text.startswith(b"{") or named_json:
            return JsonLines(database, path, label)
        return Csv(database, path, label, key)
    except UnicodeError:
        raise BadInput(f"{label} is neither Parquet nor UTF-8 text. Save it as UTF-8.") from None
