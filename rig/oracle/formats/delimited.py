"""CSV, with any of the usual separators."""

import csv
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from rig.oracle.database import Database, literal
from rig.oracle.equality import folded
from rig.oracle.findings import EXAMPLES
from rig.oracle.formats.table import Table
from rig.oracle.rows import BadInput

_MAX_REJECTS = 100_000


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
        if twice := [name for name, uses in Counter(self.names).items() if uses > 1]:
            raise BadInput(f"{label} has more than one column called {twice[0]!r}.")

    @property
    def layout(self) -> Hashable:
        return self._separator, self._skip, tuple(self.names)

    def source(self) -> str:
        columns = [f"c{index}" for index in range(len(self.names))]
        return f"""(
            SELECT *, false AS broken FROM read_csv(
                {self._paths()}, columns = {dict.fromkeys(columns, "VARCHAR")},
                auto_detect = false, header = false, skip = {self._skip}, hive_partitioning = false,
                delim = {literal(self._separator)}, quote = '"', escape = '"', strict_mode = true,
                allow_quoted_nulls = false, rejects_limit = {_MAX_REJECTS},
                rejects_table = '{self.sql_name}_rejects', rejects_scan = '{self.sql_name}_scans'
            ) WHERE coalesce({", ".join(columns)}) IS NOT NULL
        )"""

    def as_text(self, index: int) -> str:
        return f"c{index}"

    def as_json(self, index: int) -> str:
        return f"to_json(c{index})::VARCHAR"

    def unparseable(self, flagged: int) -> tuple[int, list[str]]:
        rejects = self.database.query(f"""
            SELECT file_path, line, error_type, csv_line[:200]
            FROM {self.sql_name}_rejects JOIN {self.sql_name}_scans USING (scan_id, file_id)
            ORDER BY file_path, line""")
        if len(rejects) >= _MAX_REJECTS:
            label = self.files[Path(rejects[0][0])]
            raise BadInput(f"{label} has over {_MAX_REJECTS:,} rows that do not fit its header.")
        lines = {}
        for path, number, problem, text in rejects:
            label = self.files[Path(path)]
            if problem == "INVALID ENCODING":
                raise BadInput(f"Line {number} of {label} is not UTF-8. Save it as UTF-8.")
            if problem == "LINE SIZE OVER MAXIMUM":
                raise BadInput(f"Line {number} of {label} is over the limit of 2 MB.")
            if text.strip(f" \t\r\n{self._separator}"):
                where = f"line {number}{f' of {label}' if len(self.files) > 1 else ''}"
                lines[path, number] = f"{where} ({problem.lower()}): {text.strip()}"
        return len(lines), list(lines.values())[:EXAMPLES]


def _csv_rows(lines: list[str], separator: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True)
    except csv.Error:  # A cell too long to be part of a header.
        yield []
