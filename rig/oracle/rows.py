"""Rows as callers hand them over."""

import os
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import IO, Any, TypeAlias

import msgspec

Row: TypeAlias = Mapping[str, Any] | bytes | str
"""Fields by name, or the text of a JSON object."""

Rows: TypeAlias = str | os.PathLike[str] | Iterable[Row]
"""The path of a CSV, JSON Lines or Parquet file, or the rows themselves."""


class BadInput(ValueError):
    """The rows cannot be compared. The message says why, and how to mend it."""


def _plain(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else str(value)


_encode = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number").encode


def as_line(row: Row) -> bytes:
    """One line of JSON Lines, which is valid exactly if the row was."""
    if isinstance(row, str):
        row = row.encode(errors="surrogatepass")
    if not isinstance(row, bytes):
        return _encode(row)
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
