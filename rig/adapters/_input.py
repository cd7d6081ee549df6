"""The place in a store from which a pipeline under `rig qualify` reads, and how it is fed.

A store that can be an input has a subclass of `BaseInput`, called `Input`, in its module `input`.
"""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from rig.adapters._output import Shape, adapter_class

if TYPE_CHECKING:
    from rig.faults.wire.intake import Member
    from rig.servers import Namespace

ABORTED_INPUT = "aborted-input"
EMPTY_TRANSACTIONS = "empty-transactions"
LATE_COMMITS = "late-commits"
REPEATED_INPUT = "repeated-input"
UNSORTED_NAMES = "unsorted-names"
ADDED_PARTITIONS = "added-partitions"
POISON = "poison"
TOMBSTONES = "tombstones"
FEATURES = {
    ABORTED_INPUT: "aborted transactions",
    EMPTY_TRANSACTIONS: "transactions without records",
    LATE_COMMITS: "commits out of order",
    REPEATED_INPUT: "repeated deliveries",
    UNSORTED_NAMES: "files that come out of the order of their names",
    POISON: "messages that do not parse",
    TOMBSTONES: "tombstones",
}
"""What is unkind in an input."""
EXTRAS = (ADDED_PARTITIONS, POISON, REPEATED_INPUT, TOMBSTONES)
"""What `--add` takes. A right pipeline need not cope with these."""


class Message(NamedTuple):
    value: bytes | None
    """None for a delete."""
    key: str | None
    partition: int
    """The messages of one partition stay in order."""
    replaces: Mapping[str, Any] | None = None
    """The key columns of the row that it updates or deletes."""
    input: int = 0
    """Which of several inputs it is for."""


def as_lines(messages: Iterable[Message]) -> bytes:
    return b"".join((message.value or b"") + b"\n" for message in messages)


@dataclass(frozen=True)
class Feeding:
    """How an input is to be made and fed."""

    partitions: int
    shape: Shape = field(default_factory=lambda: Shape({}, (), keyed=False))
    features: Collection[str] = ()
    ports: Callable[[], Sequence[int]] = tuple
    """Gives the ports on which the pipeline's instances are to listen just now."""
    is_under_fault: Callable[[], bool] = bool
    absent_partition: int | None = None
    """A log is made without this one, which is added later."""


class BaseInput(ABC):
    features: ClassVar[tuple[str, ...]] = ()
    """Those that it has by default."""
    extras: ClassVar[tuple[str, ...]] = ()
    """Those that it has for whoever asks."""
    has_offsets: ClassVar[bool] = False
    """Whether the store's proxy reads, in each request, the position that the client is at."""
    has_position: ClassVar[bool] = True
    """Whether a reader has to remember how far it has got."""
    has_rows: ClassVar[bool] = False
    """Whether it takes only rows, which can be updated and deleted, and not any bytes."""
    has_tombstones: ClassVar[bool] = False
    takes_codec: ClassVar[bool] = False
    read_through: ClassVar[tuple[str, ...]] = ()
    """What a request touches when it reads the input through the store's log."""
    largest_backlog: ClassVar[int] = sys.maxsize
    """More than this would only take time, if messages reach the pipeline one by one."""
    name = "input"
    """The topic, table or prefix."""
    fresh_at = math.inf
    """When readers were last given something new, in seconds since the epoch, if that is known."""
    read_at = 0.0
    """When the pipeline was last seen to read it. The rig sets this."""
    trouble = ""
    """Why it cannot deliver its messages just now."""

    def __init__(self, namespace: Namespace, feeding: Feeding) -> None:
        self.namespace, self.feeding = namespace, feeding
        self.name = feeding.shape.name or self.name

    @abstractmethod
    def create(self) -> None:
        """Make the empty input, unless the user's setup has made it."""

    def check(self) -> None:  # noqa: B027
        """Raise BadInput if the messages do not fit the input, now that the setup has run."""

    @abstractmethod
    def send(self, messages: Iterable[Message]) -> None:
        """Add messages in order, without waiting. Raises ConnectionError if any has been lost."""

    @abstractmethod
    def flush(self) -> None:
        """Wait until the store has all that was sent, unless the pipeline is holding that up."""

    @property
    def undelivered(self) -> int:
        """How many messages are still waiting after a `flush`."""
        return 0

    def abort(self, messages: Iterable[Message]) -> None:  # noqa: B027
        """Write messages in a transaction and abort it, so that no pipeline may see them."""

    def write_empty_transaction(self) -> bool:
        """Leave the mark of a transaction that has no messages. Return whether the store has it."""
        return False

    def held(self) -> AbstractContextManager[object]:
        """Commit nothing meanwhile, if a crash of the server would leave the outcome unknown."""
        return nullcontext()

    def end_sessions(self, members: Collection[Member]) -> list[Member]:
        """Do at once what the store would do when these readers' sessions time out.

        Return those that the store says it has removed.
        """
        return []

    def acknowledged(self) -> int | None:
        """How many messages a reader has told the store that it is done with, if any reader has.

        It is asked only of an input with no aborted messages.
        """
        return None

    def close(self) -> None:  # noqa: B027
        """Release the connections."""


class LogInput(BaseInput):
    """Partitions of records with offsets. It raises ConnectionError if the store refuses."""

    has_offsets = True
    is_the_rigs = True
    """Whether the rig has made it, and not the user's setup."""

    @abstractmethod
    def is_empty(self, partition: int) -> bool:
        """Whether nothing has been sent to where this partition's messages go."""

    @abstractmethod
    def surplus(self) -> int:
        """How many more records it holds than were sent. None may have expired."""

    @abstractmethod
    def add_absent_partition(self) -> None: ...

    @abstractmethod
    def compacting(self) -> AbstractContextManager[list[int]]:
        """What is sent meanwhile is written at the end, with gaps that a compaction has left.

        The list then has the number of records that were removed from each partition.
        """

    @abstractmethod
    def offsets_from(self, positions: Mapping[int, int]) -> dict[int, list[int]]:
        """By partition, the offsets of the first few committed records from these positions on."""

    @abstractmethod
    def expire(self, positions: Mapping[int, int]) -> None:
        """Delete the records before these positions, as retention does."""


def input_class(store: str) -> type[BaseInput]:
    found: type[BaseInput] = adapter_class(store, "input", "Input")
    return found
