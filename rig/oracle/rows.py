"""Rows as callers hand them over."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from numbers import Integral
from typing import IO, Any

import msgspec

type Row = Mapping[str, Any] | bytes | str
"""Fields by name, or the text of a JSON object."""

type Rows = str | os.PathLike[str] | Iterable[Row]
"""A CSV, JSON Lines or Parquet file, a folder or pattern of such, or the rows themselves."""


class BadInput(ValueError):
    """The rows cannot be compared. The message says why, and how to mend it."""


def _plain(value: object) -> object:
    """Drivers have classes of their own for numbers and collections."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, Decimal):
        return Decimal(value)
    return str(value)


raw_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
"""Splits the text of a JSON object into its fields, and leaves each value as it is written."""
_encode = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number").encode


def _encode_mapping(row: Mapping[str, Any]) -> bytes:
    # The encoder writes a float that is not finite as null, and refuses such a decimal.
    with suppress(ValueError):
        if b"null" not in (line := _encode(row)):
            return line
    return _encode(_with_non_finite_spelt(row))


def _with_non_finite_spelt(value: Any) -> Any:
    if value is None or type(value) in (str, int):
        return value
    if isinstance(value, float | Decimal) and not (number := Decimal(value)).is_finite():
        return msgspec.Raw("NaN" if number.is_nan() else str(number))
    if isinstance(value, Mapping):
        return {name: _with_non_finite_spelt(inner) for name, inner in value.items()}
    return list(map(_with_non_finite_spelt, value)) if isinstance(value, list | tuple) else value


def as_line(row: Row) -> bytes:
    """One line of JSON Lines, which is valid exactly if the row was."""
    if isinstance(row, str):
        row = row.encode(errors="surrogatepass")
    if not isinstance(row, bytes):
        return _encode_mapping(row)
    # JSON allows a tab wherever it allows a line break, and nowhere else. An empty message must
    # not become a blank line, which readers skip.
    return row.replace(b"\n", b"\t") if row.strip() else b'""'


def write_lines(rows: Iterable[Row], file: IO[bytes]) -> int:
    """Write rows as JSON Lines, a batch at a time, and return how many there were."""
    count, remaining = 0, iter(rows)
    while batch := list(islice(remaining, 2000)):
        file.write(_joined(batch) + b"\n")
        count += len(batch)
    return count


def _joined(batch: list[Any]) -> bytes:
    if set(map(type, batch)) == {bytes}:
        text = b"\n".join(batch)
        # The usual case, in which no row needs a Python call of its own.
        if text.count(b"\n") == text.count(b"\n{") == len(batch) - 1 and text.startswith(b"{"):
            return text
    return b"\n".join(map(as_line, batch))
