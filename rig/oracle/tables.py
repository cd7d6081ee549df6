"""A file as SQL: its columns, and each value as text or as JSON, with nothing coerced."""

import csv
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from rig.oracle.database import Database, literal
from rig.oracle.findings import EXAMPLES
from rig.oracle.rows import BadInput, Rows, write_lines

OTHER_FIELDS = "(other fields)"
"""Stands for the JSON fields that first appear too late in a file to be known by name."""

_HEAD_LINES = 1000
_MAX_REJECTS = 100_000
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\([\d, ]+\)")


def folded(name: str) -> str:
    return name.strip().casefold()


def match(name: str, names: Sequence[str]) -> str | None:
    """The one of `names` that is `name`, or else the only one that differs just in case."""
    alike = [other for other in names if folded(other) == folded(name)]
    return name if name in names else alike[0] if len(alike) == 1 else None


class Table(ABC):
    """Expressions name a column by its place in `names`. `None` is a column that is absent."""

    typed = True
    """Whether the format tells a number from a string."""
    names: list[str]

    def __init__(self, database: Database, path: Path, label: str) -> None:
        self.database, self.path, self.label = database, path, label

    @abstractmethod
    def source(self) -> str:
        """The FROM clause. It has a column `broken`, true for a row that cannot be parsed."""

    @abstractmethod
    def as_text(self, index: int) -> str: ...

    @abstractmethod
    def as_json(self, index: int) -> str: ...

    def column(self, name: str) -> int | None:
        found = match(name, self.names)
        return None if found is None else self.names.index(found)

    def native_type(self, index: int) -> str | None:
        """The SQL type of column `c<index>`, where the format has one."""
        return None

    def unparseable(self, flagged: int) -> tuple[int, list[str]]:
        """Count and show the broken rows, after a scan that met `flagged` of them."""
        return 0, []


class Parquet(Table):
    def __init__(self, database: Database, path: Path, label: str) -> None:
        super().__init__(database, path, label)
        self._scan = f"read_parquet({literal(str(path))}, hive_partitioning = false)"
        described = database.query(f"DESCRIBE FROM {self._scan}")
        self.names = [column[0] for column in described]
        self._types: list[str] = [column[1] for column in described]

    def source(self) -> str:
        aliases = ", ".join(f"c{index}" for index in range(len(self.names)))
        return f"(SELECT *, false AS broken FROM {self._scan} AS file({aliases}))"

    def native_type(self, index: int) -> str:
        return self._types[index]

    def as_text(self, index: int) -> str:
        return self.as_json(index) if self._nested(index) else f"c{index}::VARCHAR"

    def as_json(self, index: int) -> str:
        if _NUMERIC.fullmatch(self._types[index]):
            return f"c{index}::VARCHAR"
        if self._nested(index):
            return f"json_normalize(to_json(c{index}))::VARCHAR"
        return f"to_json(c{index})::VARCHAR"

    def _nested(self, index: int) -> bool:
        return self._types[index].endswith("]") or self._types[index].startswith(("STRUCT", "MAP"))


class Csv(Table):
    """The header is the first row that names the key columns, which also settles the separator."""

    typed = False

    def __init__(self, database: Database, path: Path, label: str, key: Sequence[str]) -> None:
        super().__init__(database, path, label)
        with path.open(encoding="utf-8-sig", newline="") as file:
            head = list(islice(file, 50))
        wanted = set(map(folded, key))
        parsed = {separator: list(_csv_rows(head, separator)) for separator in ",;\t|"}

        def fitness(place: tuple[str, int]) -> tuple[int, bool, int, int]:
            row = parsed[place[0]][place[1]]
            return len(wanted & set(map(folded, row))), sum(map(bool, row)) > 1, -place[1], len(row)

        places = [(separator, n) for separator, rows in parsed.items() for n in range(len(rows))]
        self._separator, above = max(places, key=fitness)
        *titles, header = parsed[self._separator][: above + 1]
        self._skip = above + 1
        if wanted <= set(map(folded, header)) and any(
            len(row) == len(header) < 2 * sum(map(bool, row)) for row in titles
        ):
            raise BadInput(f"{label} has what looks like data above its header, row {above + 1}.")
        self.names = [name.strip() or f"(column {n})" for n, name in enumerate(header, 1)]
        if twice := [name for name in self.names if self.names.count(name) > 1]:
            raise BadInput(f"{label} has more than one column called {twice[0]!r}.")

    def source(self) -> str:
        columns = [f"c{index}" for index in range(len(self.names))]
        return f"""(
            SELECT *, false AS broken FROM read_csv(
                {literal(str(self.path))}, columns = {dict.fromkeys(columns, "VARCHAR")},
                auto_detect = false, header = false, skip = {self._skip}, hive_partitioning = false,
                delim = {literal(self._separator)}, quote = '"', escape = '"', strict_mode = true,
                allow_quoted_nulls = false, rejects_limit = {_MAX_REJECTS},
                rejects_table = '{self.path.name}_rejects', rejects_scan = '{self.path.name}_scans'
            ) WHERE coalesce({", ".join(columns)}) IS NOT NULL
        )"""

    def as_text(self, index: int) -> str:
        return f"c{index}"

    def as_json(self, index: int) -> str:
        return f"to_json(c{index})::VARCHAR"

    def unparseable(self, flagged: int) -> tuple[int, list[str]]:
        rejects = self.database.query(
            f"SELECT line, error_type, csv_line[:200] FROM {self.path.name}_rejects ORDER BY line"
        )
        if len(rejects) >= _MAX_REJECTS:
            raise BadInput(
                f"{self.label} has over {_MAX_REJECTS:,} rows that do not fit its header."
            )
        lines = {}
        for number, problem, text in rejects:
            if problem == "INVALID ENCODING":
                raise BadInput(f"Line {number} of {self.label} is not UTF-8. Save it as UTF-8.")
            if problem == "LINE SIZE OVER MAXIMUM":
                raise BadInput(f"Line {number} of {self.label} is over the limit of 2 MB.")
            if text.strip(f" \t\r\n{self._separator}"):
                lines[number] = f"line {number} ({problem.lower()}): {text.strip()}"
        return len(lines), list(lines.values())[:EXAMPLES]


def _csv_rows(lines: list[str], separator: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True)
    except csv.Error:  # A cell too long to be part of a header.
        yield []


class JsonLines(Table):
    def __init__(self, database: Database, path: Path, label: str) -> None:
        super().__init__(database, path, label)
        with path.open("rb") as file:
            head = [_parsed(line) for line in islice(filter(bytes.strip, file), _HEAD_LINES)]
        names = dict.fromkeys(name for row in head if row for name in row)
        self.names = [OTHER_FIELDS, *(name for name in names if name != OTHER_FIELDS)]

    def column(self, name: str) -> int:
        # Any field may turn up further on.
        if (index := super().column(name)) is None:
            index = len(self.names)
            self.names.append(name)
        return index

    def source(self) -> str:
        fields = self.names[1:] or [""]
        pointers = [literal("/" + name.replace("~", "~0").replace("/", "~1")) for name in fields]
        places = range(1, len(fields) + 1)
        known = literal(json.dumps(dict.fromkeys(self.names[1:])))
        # A line with every known field and no colon to spare has no other field, and none twice.
        # That saves most lines a second parse.
        return f"""(
            SELECT *,
                CASE WHEN line IS NULL OR NOT starts_with(line, '{{') THEN true
                    WHEN plain THEN false
                    ELSE list_unique(json_keys(line)) != len(json_keys(line)) END AS broken,
                CASE WHEN NOT plain THEN CASE WHEN len(json_keys(line)) != list_count(found)
                    THEN json_normalize(json_merge_patch(line, {known}))::VARCHAR END END AS c0
            FROM (
                SELECT line, found, {", ".join(f"found[{n}]::VARCHAR AS c{n}" for n in places)},
                    {" AND ".join(f"c{n} IS NOT NULL" for n in places)}
                        AND line NOT LIKE '{"%:" * (len(fields) + 1)}%' AS plain
                FROM (
                    SELECT json::VARCHAR AS line,
                        json_extract(json, [{", ".join(pointers)}]) AS found
                    FROM read_ndjson_objects({literal(str(self.path))}, ignore_errors = true,
                        hive_partitioning = false)
                )
            )
        )"""

    def as_json(self, index: int) -> str:
        if index == 0:
            return "c0"
        value = f"c{index}"
        # The parser rounds a fraction to a double, so its digits are taken from the line instead.
        field = re.escape(json.dumps(self.names[index], ensure_ascii=False)).replace("\\ ", " ")
        digits = f"regexp_extract(line, {literal(field + _COLON_AND_FRACTION)}, 1)"
        rounded_inside = f"""list_sort(list_filter(
            regexp_extract_all(line, '-?[0-9][0-9.]{{16,}}(?:[eE][-+]?[0-9]+)?'),
            lambda n: NOT contains({value}, n) AND contains({value}, to_json(try_cast(n AS DOUBLE)))
        ))"""
        return f"""CASE
            WHEN {value} < '-' THEN {value}
            WHEN {value} < ':' THEN CASE
                WHEN NOT contains({value}, '.') AND NOT contains({value}, 'e') THEN {value}
                WHEN try_cast({digits} AS DOUBLE) = try_cast({value} AS DOUBLE) THEN {digits}
                ELSE {value} END
            WHEN {value}[1] IN ('[', '{{') THEN json_normalize({value})::VARCHAR
                || coalesce(' with ' || nullif(array_to_string({rounded_inside}, ' '), ''), '')
            ELSE nullif({value}, 'null') END"""

    def as_text(self, index: int) -> str:
        if index == 0:
            return "c0"
        string = f"json_extract_string(c{index}, '$')"
        return f"CASE WHEN c{index} < '-' THEN {string} ELSE {self.as_json(index)} END"

    def unparseable(self, flagged: int) -> tuple[int, list[str]]:
        with self.path.open("rb") as file:
            broken = (
                f"line {number} (not a JSON object with distinct fields): "
                + line[:200].strip().decode(errors="backslashreplace")
                for number, line in enumerate(file, 1)
                if line.strip() and _parsed(line) is None
            )
            return flagged, list(islice(broken, min(flagged, EXAMPLES)))


_COLON_AND_FRACTION = r"\s*:\s*(-?[0-9]+[.eE][-+0-9eE]*)"


def _parsed(line: bytes) -> dict[str, object] | None:
    def distinct(pairs: list[tuple[str, object]]) -> dict[str, object] | None:
        return dict(pairs) if len(dict(pairs)) == len(pairs) else None

    try:
        row = json.loads(line.decode("utf-8-sig"), object_pairs_hook=distinct, parse_int=str)
        json.dumps(row, ensure_ascii=False).encode()  # Half a surrogate pair is not text.
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) else None


def open_table(database: Database, rows: Rows, side: str, key: Sequence[str]) -> Table:
    """Tell a file's format from its content, or spool rows to a file."""
    path = database.folder / side
    if not isinstance(rows, str | os.PathLike):
        with path.open("wb") as spool:
            write_lines(rows, spool)
        return JsonLines(database, path, f"the {side} output")

    label, given = os.fspath(rows), Path(rows)
    if not given.is_file():
        raise BadInput(
            f"{label} {'is not a regular file' if given.exists() else 'does not exist'}."
        )
    # DuckDB would take * or [ in the user's own path for a pattern.
    path.symlink_to(given.resolve())
    with given.open("rb") as file:
        start = file.read(4096)
    if start.startswith(b"PAR1") and b"\0" in start:
        return Parquet(database, path, label)
    text = start.removeprefix(b"\xef\xbb\xbf").lstrip()
    suffix = given.suffix.lower()
    if re.match(rb"\[\s*\{", text):
        raise BadInput(f"{label} is one JSON array. Save it as JSON Lines, one object a line.")
    try:
        if b"\0" in text[:4]:
            raise UnicodeError
        if not text or text.startswith(b"{") or suffix in (".jsonl", ".ndjson", ".json"):
            return JsonLines(database, path, label)
        return Csv(database, path, label, key)
    except UnicodeError:
        raise BadInput(f"{label} is neither Parquet nor UTF-8 text. Save it as UTF-8.") from None
