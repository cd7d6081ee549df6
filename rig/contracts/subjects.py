"""What a contract class's `subject` fixture returns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Protocol

from rig.connector import CheckpointStore, CommittingSink, Entry, Sink, Source
from rig.connector.event_loop import is_async


class Transaction(Protocol):
    """Input that has been written but not yet committed. A DB-API connection is one."""

    def commit(self) -> object: ...

    def rollback(self) -> object: ...


class _Subject:
    def __post_init__(self) -> None:
        for name, function in vars(self).items():
            if is_async(function):
                raise TypeError(
                    f"`{name}` must be a plain function, though a connector's own methods may be "
                    "async. Wrap it, as in lambda: asyncio.run(...)."
                )


@dataclass(frozen=True)
class SinkSubject(_Subject):
    """A sink of any kind, and an independent way to see its output."""

    create: Callable[[], CommittingSink | Sink]
    """Makes a fresh sink. It is pickled, and called in a child process."""
    read: Callable[[], Iterable[Any]]
    """Returns all that an outside reader sees as committed, in any order."""
    _: KW_ONLY
    leftovers: Callable[[], Iterable[object]] = tuple
    """Lists staged work that the rig cannot find by itself, such as rows in a staging table."""


@dataclass(frozen=True)
class SourceSubject(_Subject):
    """A source, and ways to feed it. Each optional one enables checks of its own."""

    create: Callable[[], Source]
    """Makes a fresh source. It is pickled, and called in a child process."""
    write: Callable[[Sequence[Any]], object]
    """Appends records to the input, in one transaction if the store has them."""
    _: KW_ONLY
    begin: Callable[[Sequence[Any]], Transaction] | None = None
    """Appends records in a transaction that it leaves open."""
    trim: Callable[[], object] | None = None
    """Deletes all the input so far, as retention would."""
    write_malformed: Callable[[], object] | None = None
    """Appends one entry that the source cannot decode."""
    on_malformed: Literal["skip", "refuse"] = "refuse"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.on_malformed not in ("skip", "refuse"):
            raise ValueError(f"on_malformed is 'skip' or 'refuse', not {self.on_malformed!r}.")


@dataclass(frozen=True)
class CheckpointStoreSubject(_Subject):
    create: Callable[[], CheckpointStore]
    """Opens the store. Every call sees the same offsets."""


@dataclass(frozen=True)
class JournalSubject(_Subject):
    """A replay source or a cursor, and ways to add to the journal that it reads."""

    create: Callable[[], Any]
    append: Callable[[Sequence[Entry]], object]
    _: KW_ONLY
    begin: Callable[[Sequence[Entry]], Transaction] | None = None
    """Appends entries in a transaction that it leaves open."""
