"""The place in a store where a pipeline under `rig qualify` writes, and an outsider's view of it.

Each store has a subclass of `BaseOutput`, called `Output`, in its module `output`.
"""

import importlib
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec

from rig.servers.discovery import find, names

if TYPE_CHECKING:  # Every connector loads this module, and few have use for the oracle.
    from rig.oracle import Row
    from rig.servers import Namespace

READ_SECONDS = 10
_NUMBER = re.compile(rb"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_LITERALS = {
    int: re.compile(rb"0|-?[1-9][0-9]*"),
    float: _NUMBER,
    Decimal: _NUMBER,
    bool: re.compile(rb"true|false"),
}


@dataclass(frozen=True, slots=True)
class Shape:
    columns: Mapping[str, type]
    key: Sequence[str]
    keyed: bool
    """Whether the pipeline upserts. If not, nothing may stop a row from being written twice."""
    definition: str | None = None
    """The user's own column definitions, for a store with tables."""
    name: str | None = None
    """The user's own name for the place."""
    query: str | None = None
    """For a store with tables, a query whose rows are read in place of a table's."""
    ordered: bool = False
    decode: Callable[[bytes], Sequence[Row]] | None = None
    """Gives the rows in a message or a file, if they are in a format of the user's own."""
    catalog: Mapping[str, str] | None = None
    """The properties of the catalog that an Iceberg table is in."""

    def rows_in(self, message: bytes) -> Sequence[Row]:
        return self.decode(message) if self.decode else [message]

    def typed(self, name: str, text: bytes) -> object:
        """Where a store holds only text, a field that is spelt as its column's type has it."""
        literal = _LITERALS.get(self.columns.get(name, str))
        is_typed = literal and literal.fullmatch(text)
        return msgspec.Raw(text) if is_typed else text.decode(errors="backslashreplace")

    @property
    def has_rigs_columns(self) -> bool:
        """Whether the rig has defined the table, and so knows its types."""
        return not (self.definition or self.name or self.query)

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
        for name in flags if self.has_rigs_columns else ():
            for row in rows:
                row[name] = {0: False, 1: True}.get(row[name], row[name])
        return rows


def double_quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def backticked(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


def qualified(name: str) -> str:
    """Quote a table's name that may follow its schema's, as in `sales.orders`."""
    return ".".join(map(double_quoted, name.split(".", 1)))


class BaseOutput(ABC):
    has_table: ClassVar[bool] = False
    has_order: ClassVar[bool] = False
    """Whether `read_to_end` gives the rows in the order in which a consumer gets them."""
    can_prepare: ClassVar[bool] = False
    takes_query: ClassVar[bool] = False
    takes_codec: ClassVar[bool] = False
    carrier: ClassVar[str | None] = None
    """The request that output travels in, if the pipeline has other business with the store."""
    name = "output"
    """The topic, table or prefix."""
    is_lakehouse = False
    """Whether its files have turned out to be a table's, of which only the committed ones count."""
    is_missing = False
    """Whether the last read found no such table. A pipeline may make its own, but by its end."""
    provisional = False
    """Whether `read` may show rows that are not committed, so that it is no fault if they go."""

    def __init__(self, namespace: Namespace, shape: Shape) -> None:
        self.namespace, self.shape = namespace, shape
        self.name = shape.name or self.name

    @classmethod
    def places(cls, namespace: Namespace) -> Iterable[str]:
        """The name of everything in a namespace that could be an output."""
        return ()

    @abstractmethod
    def create(self) -> None:
        """Make the empty output."""

    def adopt(self) -> None:
        """Called after the user's setup, and in place of `create`, if the name is the user's."""
        if self.shape.definition:
            self.create()

    @abstractmethod
    def read(self) -> Sequence[Row]:
        """Return every row that is visible now. After an error, the next call tries afresh."""

    def read_to_end(self, timeout: float) -> Sequence[Row]:
        """As `read`, once the pipeline is gone, but waiting for whatever is still undecided."""
        return self.read()

    def stream(self, timeout: float | None) -> Iterable[Row]:
        """As `read`, or as `read_to_end` with a timeout, for more rows than memory should hold."""
        return self.read() if timeout is None else self.read_to_end(timeout)

    def prepare_a_row(self) -> Callable[[], bool]:
        """Leave a prepared transaction, if the store `can_prepare`.

        The result commits it, and says whether it was still there to commit.
        """
        raise NotImplementedError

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
        raise LookupError(f"{store} cannot be an {name.lower()}: it has no module {module}.")
    return getattr(importlib.import_module(module), name)
