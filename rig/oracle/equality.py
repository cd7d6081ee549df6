"""When two rows are equal. Each row has one canonical spelling, and equal rows share it.

- A field that is null is absent, and the order of fields does not count.
- A row's own field names are compared without their case and padding.
- A number in a row's own field keeps its digits, so 1.50 is not 1.5. Inside an object or an array
  only its value counts. No number is ever held as a float.
"""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from rig.oracle.rows import Row, as_line

MAX_EXPONENT = 400
"""A number is written out in full up to this power of ten, which is beyond any double."""

_REMEMBERED_ROWS = 1_000_000
_SPARE_DIGITS = re.compile(rb"\.[0-9]*0\b|[0-9][eE]").search
"""Finds each number whose digits may be more than its value needs."""

canonical = msgspec.json.Encoder(order="sorted").encode
"""Spells what `parse` returns, or any part of it."""


def folded(name: str) -> str:
    return name.strip().casefold()


@lru_cache(4096)
def column_names(names: tuple[str, ...], exact: frozenset[str] = frozenset()) -> tuple[str, ...]:
    """Fold each name, unless it would then clash with another or be among `exact`."""
    uses = Counter(map(folded, names))
    return tuple(
        name if uses[folded(name)] > 1 or folded(name) in exact else folded(name) for name in names
    )


def column_for(name: str, columns: Collection[str]) -> str:
    """The column that a user means by `name`."""
    return name if name in columns else folded(name)


def by_digits(number: str) -> str:
    """Spell a JSON number without an exponent, keeping its trailing zeros."""
    if "e" not in number and "E" not in number:
        return number
    value = Decimal(number)
    return f"{value:f}" if abs(value.adjusted()) <= MAX_EXPONENT else f"{value:e}"


def by_value(number: str) -> str:
    """Spell a JSON number so that all numbers of one value look the same."""
    digits, mark, exponent = by_digits(number).partition("e")
    if "." in digits:
        digits = digits.rstrip("0").removesuffix(".")
    return "0" if digits in ("0", "-0") else digits + mark + exponent


def _fraction(number: str) -> Raw:
    return Raw(by_digits(number))


_decode = msgspec.json.Decoder(dict[str, Any], float_hook=_fraction).decode


def parse(line: bytes) -> dict[str, Any] | None:
    """A row's canonical values under their names as written, or None if it is not a JSON object
    with distinct fields."""
    line = line.strip()
    try:
        try:
            row = _decode(line)
        except msgspec.DecodeError:
            row = _decode_slowly(line)
        # The decoder keeps only the last of a repeated field, which takes a colon with it.
        colons = line.count(b":")
        if colons != len(row) and (b"\\u003" in line or colons != canonical(row).count(b":")):
            row = _decode_slowly(line)
        may_nest = colons != len(row) or b"[" in line
        if may_nest and (b"null" in line or _SPARE_DIGITS(line)):
            for name, value in row.items():
                if type(value) is dict or type(value) is list:
                    row[name] = _nested(value)
    except ValueError, ArithmeticError, RecursionError:
        return None
    return row


def _decode_slowly(line: bytes) -> dict[str, Any]:
    """Refuses a repeated field, and takes NaN, Infinity and integers of any length."""

    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(fields := dict(pairs)) < len(pairs):
            raise ValueError("A field is repeated.")
        return fields

    row = json.loads(
        line.decode(),
        object_pairs_hook=distinct,
        parse_float=_fraction,
        parse_int=lambda digits: Raw(by_value(digits)),
        parse_constant=Raw,
    )
    if not isinstance(row, dict):
        raise ValueError("A row is an object.")
    canonical(row)  # Half a surrogate pair is not text, and raises here.
    return row


def _nested(value: Any) -> Any:
    kind = type(value)
    if kind is dict:
        return {name: _nested(inner) for name, inner in value.items() if inner is not None}
    if kind is list:
        return [_nested(inner) for inner in value]
    return Raw(by_value(bytes(value).decode())) if kind is Raw else value


def spelling(value: object, nested: bool) -> bytes:
    """The canonical JSON of a value in a row's own field, or inside an object or an array."""
    parsed = _decode_slowly(as_line({"value": value}))["value"]
    return canonical(_nested(parsed) if nested or type(parsed) in (dict, list) else parsed)


def columns(row: Mapping[str, Any], exact: frozenset[str] = frozenset()) -> dict[str, Any]:
    """The values of a row that are not null, by the names under which they are compared."""
    names = column_names(tuple(row), exact)
    return {
        name: value for name, value in zip(names, row.values(), strict=True) if value is not None
    }


class Seen(NamedTuple):
    identity: bytes
    """A JSON array of the key's values."""
    content: bytes
    """A JSON object without the ignored fields. For a row that cannot be parsed, this and the
    identity are its text as a JSON string."""


class Reading:
    """How the rows of one output are told apart. Without a key, a row is its own identity."""

    def __init__(
        self, key: Sequence[str], ignore: Sequence[str] = (), remembers: bool = True
    ) -> None:
        self._key = [(name, folded(name)) for name in key]
        self._ignore = ignore
        # Each trial of a run, and each look, meets mostly the same rows again.
        self._cached = lru_cache(_REMEMBERED_ROWS)(self._read) if remembers else self._read

    def __call__(self, row: Row) -> Seen:
        return self._cached(row if type(row) is bytes else as_line(row))

    def _read(self, line: bytes) -> Seen:
        if (row := parse(line)) is None:
            text = canonical(line.decode(errors="backslashreplace"))
            return Seen(text, text)
        row = columns(row)
        for name in self._ignore:
            row.pop(column_for(name, row), None)
        identity = [row[name] if name in row else row.get(other) for name, other in self._key]
        content = canonical(row)
        return Seen(canonical(identity) if identity else content, content)


def excess(observed: bytes, expected: bytes, sums: Iterable[str]) -> bool:
    """Whether one content differs from the right one only by sums that are too high."""
    ours, right = parse(observed), parse(expected)
    if ours is None or right is None or ours.keys() != right.keys():
        return False
    summed = {column_for(name, ours) for name in sums}
    return all(
        canonical(value) == canonical(right[name])
        or (name in summed and _greater(value, right[name]))
        for name, value in ours.items()
    )


def _greater(left: object, right: object) -> bool:
    if not {type(left), type(right)} <= {int, Raw}:
        return False
    high, low = (Decimal(canonical(number).decode()) for number in (left, right))
    return high.is_finite() and low.is_finite() and high > low
