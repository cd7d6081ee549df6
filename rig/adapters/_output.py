"""The place in a store where a pipeline under `rig qualify` writes, and an outsider's view of it.

Each store has a subclass of `BaseOutput`, called `Output`, in its module `output`.
"""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar

from rig.servers.discovery import find, names

if TYPE_CHECKING:  # Every connector loads this module, and few have use for the oracle.
    from rig.oracle import Row
    from rig.servers import Namespace

READ_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Shape:
    columns: Mapping[str, type]
    key: Sequence[str]
    keyed: bool
    """Whether the pipeline upserts. If not, nothing may stop a row from being written twice."""
    definition: str | None = None
    """The user's own column definitions, for a store with tables."""

    def ddl(self, types: Mapping[type, str], quote: Callable[[str], str]) -> str:
        """What goes between the brackets of CREATE TABLE."""
        types = {Decimal: types[str], **types}  # Text is exact too, in a store with no decimals.
        parts = [f"{quote(name)} {types[kind]}" for name, kind in self.columns.items()]
        if self.keyed:
            parts.append(f"PRIMARY KEY ({', '.join(map(quote, self.key))})")
        return self.definition or ", ".join(parts)

    def with_booleans(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Mend the rows of a table made by `ddl`, in a store that keeps a boolean as a number."""
        flags = [name for name, kind in self.columns.items() if kind is bool]
        for name in () if self.definition else flags:
            for row in rows:
                row[name] = {0: False, 1: True}.get(row[name], row[name])
        return rows


def double_quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class BaseOutput(ABC):
    has_table: ClassVar[bool] = False
    carrier: ClassVar[str | None] = None
    """The request that output travels in, if the pipeline has other business with the store."""
    name = "output"
    """The topic, table or prefix."""

    def __init__(self, namespace: "Namespace", shape: Shape) -> None:
        self.namespace, self.shape = namespace, shape

    @abstractmethod
    def create(self) -> None:
        """Make the empty output, and whatever it takes to read it."""

    @abstractmethod
    def read(self) -> Sequence["Row"]:
        """Return every row that is visible now. After an error, the next call tries afresh."""

    def read_to_end(self, timeout: float) -> Sequence["Row"]:
        """As `read`, once the pipeline is gone, but waiting for whatever is still undecided."""
        return self.read()

    def environment(self, url: str) -> dict[str, str]:
        """What the pipeline needs besides the store's URL and the output's name."""
        return {}

    def close(self) -> None:  # noqa: B027
        """Release the connection."""


def output_class(store: str) -> type[BaseOutput]:
    found: type[BaseOutput] = adapter_class(store, "output", "Output")
    return found


def adapter_class(store: str, module: str, name: str) -> Any:
    stores = sorted({*names("rig.adapters")} & {*names("rig.servers.recipes")})
    if store not in stores:
        raise LookupError(f"No store is called {store!r}; choose from {', '.join(stores)}.")
    module = f"{find('rig.adapters', store).__name__}.{module}"
    if not find_spec(module):
        raise LookupError(f"The {store} adapter has no module {module}.")
    return getattr(importlib.import_module(module), name)
