"""The place in a store from which a pipeline under `rig qualify` reads, and how it is fed.

A store that can be an input has a subclass of `BaseInput`, called `Input`, in its module `input`.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

from rig.adapters._output import adapter_class

if TYPE_CHECKING:
    from rig.faults.wire.intake import Member
    from rig.servers import Namespace


class Message(NamedTuple):
    value: bytes
    key: str | None
    partition: int


class BaseInput(ABC):
    name = "input"
    """The topic, table or prefix."""

    def __init__(self, namespace: "Namespace", partitions: int) -> None:
        self.namespace, self.partitions = namespace, partitions

    @abstractmethod
    def create(self) -> None:
        """Make the empty input."""

    @abstractmethod
    def send(self, messages: Iterable[Message]) -> None:
        """Add messages in order, without waiting. Raises ConnectionError if any has been lost."""

    @abstractmethod
    def flush(self) -> None:
        """Wait until the store has all that was sent, or raise ConnectionError."""

    @abstractmethod
    def abort(self, messages: Iterable[Message]) -> None:
        """Write messages in a transaction and abort it, so that no pipeline may see them."""

    def end_sessions(self, members: Collection["Member"]) -> None:  # noqa: B027
        """Do at once what the store would do when these dead readers' sessions time out."""

    def acknowledged(self) -> int | None:
        """How many messages a reader has told the store that it is done with, if any reader has.

        It is asked only of an input with no aborted messages.
        """
        return None

    def close(self) -> None:  # noqa: B027
        """Release the connections."""


def input_class(store: str) -> type[BaseInput]:
    found: type[BaseInput] = adapter_class(store, "input", "Input")
    return found
