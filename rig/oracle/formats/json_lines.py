"""JSON Lines.

`rig.oracle.equality` says what a line means. SQL reads only the regular lines, whose values are
canonical as they stand: flat objects of known fields, with no exponent. A file is taken to have
no others until a scan meets one. From then on those lines are spelt by Python, once.
"""

import codecs
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

from rig.oracle.database import Database, literal
from rig.oracle.equality import canonical, column_names, columns, folded, parse
from rig.oracle.findings import EXAMPLES
from rig.oracle.formats.table import Table

OTHER_FIELDS = "(Other fields)"
"""Stands for the fields that first appear too late in a file to be known by name."""

_HEAD_LINES = 1000
_MAX_NAMES = 2000
_IRREGULAR = "An irregular line in "

# DuckDB's parser would round a fraction, so each is first made a string that starts with a mark.
# The character before the quote shows that the quote ends a name, and so is outside any string.
_MARK = r"\u0001"
_FRACTION = r'([^\\:,{\[\s]"\s*:\s*)(-?[0-9]+\.[0-9]+)([\s,}])'
_MARKED = rf'\1"\{_MARK}\2"\3'
_ESCAPE = re.compile(r"(?<=\\u00[01])[a-f]")


def cell(value: object) -> str | None:
    """A canonical value as DuckDB spells it, which is with capitals in an escape."""
    if value is None:
        return None
    text = canonical(value).decode()
    if "\\u00" not in text:
        return text
    return "\\\\".join(_ESCAPE.sub(lambda m: m[0].upper(), piece) for piece in text.split("\\\\"))


def _numbered_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank."""
    with path.open("rb") as file:
        if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            file.seek(0)
        yield from ((number, line) for number, line in enumerate(file, 1) if line.strip())


class JsonLines(Table):
    def __init__(self, database: Database, path: Path, label: str) -> None:
        super().__init__(database, path, label)
        self.names = [OTHER_FIELDS]
        self._expects_irregular = False
        self._stop = f"error('{_IRREGULAR}{self.sql_name}.')"

    @property
    def layout(self) -> Hashable:
        return None

    @cached_property
    def _head(self) -> list[dict[str, object]]:
        return list(filter(None, map(parse, islice(self._lines(), _HEAD_LINES))))

    def name_columns(self, exact: frozenset[str]) -> None:
        self._exact, self.columns = exact, {OTHER_FIELDS: 0}
        for names in dict.fromkeys(map(tuple, self._head)):
            for name, compared in zip(names, column_names(names, exact), strict=True):
                if compared not in self.columns and len(self.names) <= _MAX_NAMES:
                    self.columns[compared] = len(self.names)
                    self.names.append(name)

    def column(self, name: str) -> int:
        if name not in self.columns:  # Any field may turn up further on.
            self.columns[name] = len(self.names)
            self.names.append(name)
        return self.columns[name]

    def kind(self, index: int) -> str | None:
        values = (row.get(self.names[index]) for row in self._head)
        first = next((value for value in values if value is not None), None)
        return "BOOLEAN" if isinstance(first, bool) else None

    def as_json(self, index: int) -> str:
        return f"c{index}"

    def as_text(self, index: int) -> str:
        return f"if(c{index} < '-', json_extract_string(c{index}, '$'), c{index})"

    def learn_from(self, error: Exception) -> bool:
        """Whether a scan stopped at an irregular line here. If so, the next source reads it."""
        stopped = f"{_IRREGULAR}{self.sql_name}." in str(error) and not self._expects_irregular
        self._expects_irregular |= stopped
        return stopped

    def source(self) -> str:
        if self._is_short() or self._is_mostly_irregular():
            return self._spelt_by_python(self._lines())
        if not self._expects_irregular:
            return self._spelt_by_sql(self._scan(), odd_value=self._stop, odd_line=self._stop)
        cells = ", ".join(f"c{index}" for index in range(len(self.names)))
        scanned = f"{self.sql_name}_scanned"
        odd_value = "'?'"  # No JSON value is spelt so.
        self.database.step(
            "Reading",
            f"""CREATE OR REPLACE TABLE {scanned} AS SELECT broken, {cells},
                    if(broken IS NULL OR list_contains([{cells}], {odd_value}), line, NULL) AS odd
                FROM {self._spelt_by_sql(self._scan(), odd_value, odd_line="NULL")}""",
        )
        odd = self.database.stream(f"SELECT encode(odd) FROM {scanned} WHERE odd NOT NULL")
        return f"""(
            SELECT broken, {cells} FROM {scanned} WHERE odd IS NULL
            UNION ALL FROM {self._spelt_by_python(line for (line,) in odd)}
        )"""

    def key_source(self, key: Sequence[str]) -> str | None:
        if self._expects_irregular or self._is_short() or self._is_mostly_irregular():
            return None
        places = [self.columns[name] for name in key if name in self.columns]
        return self._extracted(self._scan(), places, "line", self._stop) if places else None

    def source_where(self, key: Sequence[str], condition: str) -> str | None:
        if not (keys := self.key_source(key)):
            return None
        lines = f"(SELECT line FROM {keys} WHERE {condition})"
        return self._spelt_by_sql(lines, odd_value=self._stop, odd_line=self._stop)

    def unparseable(self, flagged: int) -> tuple[int, list[str]]:
        broken = (
            f"line {number}{f' of {label}' if len(self.files) > 1 else ''} "
            "(not a JSON object with distinct fields): "
            + line[:200].strip().decode(errors="backslashreplace")
            for path, label in self.files.items()
            for number, line in _numbered_lines(path)
            if parse(line) is None
        )
        return 0, list(islice(broken, min(flagged, EXAMPLES)))

    def _lines(self) -> Iterator[bytes]:
        return (line for path in self.files for _, line in _numbered_lines(path))

    def _is_short(self) -> bool:
        """Whether planning the SQL for its fields would take longer than reading its lines."""
        return not any(islice(self._lines(), _HEAD_LINES, None))

    def _is_mostly_irregular(self) -> bool:
        # Where two names differ only in case, the column of each depends on the rest of its row.
        loose = [folded(name) for name in self.names[1:] if folded(name) not in self._exact]
        nested = sum(not {dict, list}.isdisjoint(map(type, row.values())) for row in self._head)
        return len(set(loose)) < len(loose) or 2 * nested > len(self._head)

    def _spelt_by_python(self, lines: Iterable[bytes]) -> str:
        known = list(self.columns)[1:]

        def cells(line: bytes) -> list[str | None]:
            if (row := parse(line)) is None:
                return []
            row = columns(row, self._exact)
            values = [cell(row.pop(name, None)) for name in known]
            return [cell(row or None), *values]

        rows = self.database.spool(self.sql_name, map(cells, lines))
        values = ", ".join(f"cells[{index + 1}] AS c{index}" for index in range(len(self.names)))
        return f"(SELECT len(cells) = 0 AS broken, {values} FROM {rows})"

    def _scan(self) -> str:
        """A source of each `line`, which is null if it is not JSON."""
        return f"""(SELECT json::VARCHAR AS line FROM read_ndjson_objects(
            {self._paths()}, ignore_errors = true, hive_partitioning = false))"""

    def _spelt_by_sql(self, lines: str, odd_value: str, odd_line: str) -> str:
        places = range(1, len(self.names))
        marked = f"""CASE WHEN contains(line, '.')
            THEN regexp_replace(line, '{_FRACTION}', '{_MARKED}', 'g') ELSE line END"""
        # DuckDB's parser allows a comma before the closing brace.
        endings = " OR ".join(f"ends_with(line, '{before}}}')" for before in ", \t\r")
        # A line with every known field has no other, and none twice, if it has no comma or no colon
        # to spare. That saves most lines a second parse.
        complete = "list_position(found, NULL) IS NULL"
        return f"""(
            SELECT *, NULL::VARCHAR AS c0,
                CASE WHEN line IS NULL OR NOT starts_with(line, '{{') THEN true
                    WHEN contains(line, '{_MARK}') THEN {odd_line}
                    WHEN {complete} AND line NOT LIKE '{"%," * len(places)}%' THEN false
                    WHEN if({endings}, regexp_matches(line, ',\\s*}}$'), false) THEN {odd_line}
                    WHEN {complete} AND line NOT LIKE '{"%:" * len(self.names)}%' THEN false
                    WHEN len(json_keys(line)) = list_count(found) THEN false
                    ELSE {odd_line} END AS broken
            FROM {self._extracted(lines, places, marked, odd_value)}
        )"""

    def _extracted(self, lines: str, places: Sequence[int], text: str, odd_value: str) -> str:
        """Each `line`, the values `found` in `text` at these places, and their columns."""
        names = (self.names[place] for place in places)
        pointers = [literal("/" + name.replace("~", "~0").replace("/", "~1")) for name in names]
        found = [f"found[{n}]::VARCHAR AS v{place}" for n, place in enumerate(places, 1)]
        values = [_regular(f"v{place}", odd_value) + f" AS c{place}" for place in places]
        return f"""(
            SELECT line, found, {", ".join(values)} FROM (
                SELECT line, found, {", ".join(found)} FROM (
                    SELECT line, json_extract({text}, [{", ".join(pointers)}]) AS found FROM {lines}
                )
            )
        )"""


def _regular(value: str, otherwise: str) -> str:
    """SQL for a string, a marked fraction, an integer, a boolean or null."""
    return f"""CASE
        WHEN {value} < '-' THEN if(starts_with({value}, '"{_MARK}'), {value}[8:-2], {value})
        WHEN {value} < ':' AND ({value} >= '0' OR {value} < '-:')
            AND NOT ({" OR ".join(f"contains({value}, '{mark}')" for mark in ".eE")}) THEN {value}
        WHEN {value} = 'true' OR {value} = 'false' THEN {value}
        WHEN {value} IS NULL OR {value} = 'null' THEN NULL
        ELSE {otherwise} END"""
