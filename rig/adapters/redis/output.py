"""A pipeline's output in Redis.

At the key `output`: a stream, or a list or hash of JSON rows. At keys that start with `output:`, a
row in each, as a JSON string or a hash of fields.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import msgspec

from rig.adapters._output import BaseOutput
from rig.oracle import Row
from rig.servers.recipes.redis import connect

_NUMBER = re.compile(rb"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_LITERALS = {
    int: re.compile(rb"0|-?[1-9][0-9]*"),
    float: _NUMBER,
    Decimal: _NUMBER,
    bool: re.compile(rb"true|false"),
}


class Output(BaseOutput):
    def create(self) -> None:
        self._client = connect(self.namespace.direct_url)

    def read(self) -> Sequence[Row]:
        return [*self._collection(), *self._single_rows()]

    def close(self) -> None:
        self._client.close()

    def _collection(self) -> Iterable[Row]:
        client, name = self._client, self.name
        match client.type(name):
            case b"stream":
                return [self._row(fields) for _, fields in client.xrange(name)]
            case b"list":
                return list(client.lrange(name, 0, -1))
            case b"hash":
                return list(client.hvals(name))
            case b"none":
                return []
            case other:
                return [b"the key is a " + other]

    def _single_rows(self) -> Iterable[Row]:
        keys = set(self._client.scan_iter(f"{self.name}:*", count=5000))
        with self._client.pipeline() as reads:
            for key in keys:
                reads.get(key).hgetall(key)
            replies: list[Any] = reads.execute(raise_on_error=False) if keys else []
        for text, fields in zip(replies[::2], replies[1::2], strict=True):
            if isinstance(text, bytes):
                yield text
            elif isinstance(fields, Exception):
                yield b"a key that is neither a string nor a hash"
            elif fields:
                yield self._row(fields)

    def _row(self, fields: Mapping[bytes, bytes]) -> Row:
        """Redis holds only text, so a field that is spelt as its column's type has that type."""
        row: dict[str, object] = {}
        for raw_name, value in fields.items():
            name = raw_name.decode(errors="backslashreplace")
            if len(fields) == 1 and name not in self.shape.columns and value.startswith(b"{"):
                return value
            literal = _LITERALS.get(self.shape.columns.get(name, str))
            typed = literal and literal.fullmatch(value)
            row[name] = msgspec.Raw(value) if typed else value.decode(errors="backslashreplace")
        return row
