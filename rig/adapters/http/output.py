"""A pipeline's output over HTTP: the JSON objects that it has sent to a path, or below that."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import cast

import msgspec

from rig.adapters._formats import uncompressed
from rig.adapters._output import BaseOutput, Shape
from rig.oracle import BadInput, Row
from rig.servers import Namespace
from rig.servers.recipes.http import HttpNamespace

_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
_values = msgspec.json.Decoder(msgspec.Raw).decode_lines


class Output(BaseOutput):
    has_order = takes_codec = True

    def __init__(self, namespace: Namespace, shape: Shape) -> None:
        super().__init__(namespace, shape)
        self.name = self.name.strip("/")
        self._rows_in = cache(self._parse)

    @classmethod
    def places(cls, namespace: Namespace) -> Iterable[str]:
        """A path with a single body is taken for that of one item in a collection."""
        bodies = cast(HttpNamespace, namespace).api.bodies()
        return {
            path.rpartition("/")[0] or path if len(bodies[path]) == 1 else path for path in bodies
        }

    def create(self) -> None:
        """The endpoint takes any path."""

    def read(self) -> Sequence[Row]:
        bodies = cast(HttpNamespace, self.namespace).api.bodies()
        paths = [path for path in bodies if f"{path}/".startswith(f"{self.name}/")]
        return [row for path in paths for body in bodies[path] for row in self._rows_in(body)]

    def _parse(self, body: bytes) -> Sequence[Row]:
        """A body is an object, an array of them, or JSON Lines. Any other is a foreign row."""
        if self.shape.decode:
            return self.shape.decode(body)
        try:
            text = uncompressed(body, "a body").strip()
            return list(map(bytes, _items(text) if text.startswith(b"[") else _values(text)))
        except BadInput, msgspec.DecodeError:
            return [body]
