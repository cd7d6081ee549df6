"""A pipeline's output in Redis.

At its key: a stream, or a list or hash of JSON rows. At keys that start with its key and a colon,
a row in each, as a JSON string or a hash of fields.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rig.adapters._output import BaseOutput, Shape
from rig.oracle import Row
from rig.servers import Namespace
from rig.servers.recipes.redis import connect


class Output(BaseOutput):
    has_order = takes_codec = True

    def __init__(self, namespace: Namespace, shape: Shape) -> None:
        super().__init__(namespace, shape)
        self._client = connect(namespace.direct_url)

    @classmethod
    def places(cls, namespace: Namespace) -> Iterable[str]:
        """A stream or a list is a place by itself. Other keys are grouped by their prefix."""
        with connect(namespace.direct_url) as client:
            logs = {key for kind in ("stream", "list") for key in client.scan_iter(_type=kind)}
            others = set(client.scan_iter(count=5000)) - logs
        prefixes = {key.rpartition(b":")[0] or key for key in others}
        return [name.decode(errors="replace") for name in logs | prefixes]

    def create(self) -> None:
        """A key comes to be with its first write."""

    def read(self) -> Sequence[Row]:
        found = [*self._collection(), *self._single_rows()]
        if not self.shape.decode:
            return found
        decoded = (self.shape.rows_in(one) if isinstance(one, bytes) else [one] for one in found)
        return [row for rows in decoded for row in rows]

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
        prefix = re.sub(r"([*?\[\]\\])", r"\\\1", self.name)
        keys = set(self._client.scan_iter(f"{prefix}:*", count=5000))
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
        row: dict[str, object] = {}
        for raw_name, value in fields.items():
            name = raw_name.decode(errors="backslashreplace")
            is_message = self.shape.decode or value.startswith(b"{")
            if len(fields) == 1 and name not in self.shape.columns and is_message:
                return value
            row[name] = self.shape.typed(name, value)
        return row
