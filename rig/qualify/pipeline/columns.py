"""Picks the columns that are to be compared out of an output's rows."""

from collections.abc import Mapping

import msgspec

from rig.oracle import Row, as_line
from rig.oracle.rows import raw_fields
from rig.oracle.tables import match


def picked(row: Row, columns: Mapping[str, str]) -> bytes:
    """A row that is no object stays as it is, and so is foreign."""
    line = as_line(row)
    try:
        fields = raw_fields(line)
    except msgspec.DecodeError, UnicodeError:
        return line
    return msgspec.json.encode({name: _at(fields, path) for name, path in columns.items()})


def _at(fields: Mapping[str, msgspec.Raw], path: str) -> msgspec.Raw | None:
    if name := match(path, list(fields)):
        return fields[name]
    first, _, rest = path.partition(".")
    if not rest or not (name := match(first, list(fields))):
        return None
    inner = bytes(fields[name])
    try:
        # An outbox often holds its payload as the text of an object.
        return _at(raw_fields(msgspec.json.decode(inner) if inner[:1] == b'"' else inner), rest)
    except msgspec.DecodeError:
        return None
