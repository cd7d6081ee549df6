"""Tells rows that come from the input from bookkeeping, and finds what is steady in them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rig.oracle import as_line
from rig.oracle.equality import canonical, folded, parse

type Rows = Sequence[Mapping[str, Any]]

_BOOKKEEPING = re.compile(
    r"offset|epoch|lsn|partition|position|generation|attempt|retr(y|ies)|tries|lease|(^|_)seq"
)
_SAMPLED_ROWS = 200
_LEAST_NUMERIC_ROWS = 8
"""Fewer rows than this can have the input's numbers by chance, as a row with `id = 1` does."""


@dataclass(frozen=True)
class Fingerprint:
    """A place's rows, in the columns that say what they are and not when or how they came."""

    columns: Sequence[str]
    rows: Counter[bytes]
    key: Sequence[str]
    ignore: Sequence[str]

    def difference(self, rows: Rows) -> str:
        now = _projected(rows, self.columns)
        counts = {"more": (now - self.rows).total(), "fewer": (self.rows - now).total()}
        return " and ".join(f"{n:,} row{'s' * (n > 1)} {word}" for word, n in counts.items() if n)


def fingerprint(earlier: Rows, rows: Rows, index: InputIndex) -> Fingerprint | None:
    """What two runs without faults have in common in one place, if they have the same rows."""
    if len(earlier) != len(rows):
        return None
    names = list(dict.fromkeys(name for row in rows for name in row))
    same = [name for name in names if _projected(rows, [name]) == _projected(earlier, [name])]
    telling = [
        name for name in same if index.is_copied(name, rows) or not _is_bookkeeping(name, rows)
    ]
    if _projected(rows, telling) != _projected(earlier, telling):
        # A counter has the same values in each run, but beside other rows.
        telling = [name for name in telling if not _is_serial(name, rows)]
    if (kept := _projected(rows, telling)) != _projected(earlier, telling):
        return None
    return Fingerprint(telling, kept, _key(rows, telling), [n for n in names if n not in telling])


class InputIndex:
    """Which rows of the input have each value, at any depth."""

    def __init__(self, input: Rows) -> None:
        self._rows_with: dict[str, set[int]] = defaultdict(set)
        self._named: set[tuple[str, str]] = set()
        for number, row in enumerate(input):
            for name, value in _scalars(row):
                self._rows_with[value].add(number)
                self._named.add((name, value))
        self._fields = {name for name, _ in self._named}

    def is_copied(self, name: str, rows: Rows) -> bool:
        """Whether a column has the values of the input's field of that name."""
        return all(found in self._named for row in rows for found in _scalars(row.get(name), name))

    def holds_input(self, rows: Rows) -> bool:
        sample = rows[:: max(1, len(rows) // _SAMPLED_ROWS)]
        evidence = [self._evidence(row) for row in sample]
        is_enough = "text" in evidence or len(rows) >= _LEAST_NUMERIC_ROWS
        return is_enough and sum(map(bool, evidence)) >= max(1, len(sample) / 2)

    def _evidence(self, row: Mapping[str, Any]) -> str:
        shared = [
            (name, value)
            for name, value in _scalars(row)
            if value in self._rows_with and (name in self._fields or not _BOOKKEEPING.search(name))
        ]
        if any(re.search(r"[^\d.-]", value) for _, value in shared):
            return "text"
        holders = [self._rows_with[value] for value in {value for _, value in shared}]
        together = any(one & other for n, one in enumerate(holders) for other in holders[:n])
        return "numbers" if together or self._named.intersection(shared) else ""


def _scalars(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str) and value.startswith("{"):
        value = parse(value.encode(errors="replace")) or value
    if isinstance(value, Mapping):
        for inner_name, inner in value.items():
            yield from _scalars(inner, folded(inner_name))
    elif isinstance(value, list):
        for inner in value:
            yield from _scalars(inner, name)
    elif value is not None and value != "" and not isinstance(value, bool):
        yield name, value if isinstance(value, str) else as_line({"": value})[4:-1].decode()


def _projected(rows: Rows, names: Sequence[str]) -> Counter[bytes]:
    return Counter(canonical([row.get(name) for name in names]) for row in rows)


def _is_bookkeeping(name: str, rows: Rows) -> bool:
    return bool(_BOOKKEEPING.search(name)) or _is_serial(name, rows)


def _is_serial(name: str, rows: Rows) -> bool:
    values = [row.get(name) for row in rows]
    return all(type(value) is int for value in values) and {*values} == {*range(1, len(rows) + 1)}


def _key(rows: Rows, names: Sequence[str]) -> list[str]:
    """The likeliest column, or pair of columns, that tells the rows apart."""
    whole = [name for name in names if all(type(row.get(name)) in (int, str) for row in rows)]
    whole.sort(key=lambda name: not re.search(r"(^|_)(id|key)$", name))
    pairs = ([one, other] for n, one in enumerate(whole) for other in whole[n + 1 :])
    candidates = (*([name] for name in whole), *pairs)
    return next((key for key in candidates if len(_projected(rows, key)) == len(rows)), [])
