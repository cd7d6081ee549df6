"""The three kinds of connector, and the values that pass through them."""

import copyreg
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

type Json = Any
"""A value that `json.dumps` accepts."""


@dataclass(frozen=True, slots=True)
class Record:
    """A keyed value. A value of None deletes the key."""

    key: str
    value: str | None


# Three times as quick as a dataclass's own way. Unlike `__reduce__`, no subclass inherits it.
copyreg.pickle(Record, lambda record: (Record, (record.key, record.value)))


@dataclass(frozen=True, slots=True)
class Context:
    """Which instance of a connector is being opened."""

    job: str
    """The same across restarts, and different for any two jobs that share a store."""
    subtask: int = 0
    parallelism: int = 1
    attempt: int = 0
    """Rises with each restart, so that a successor can be told from its zombie."""
    pending: Sequence[Json] = ()
    """Restored handles. The caller commits them after `open`, so `open` must leave them alone."""

    def owns(self, index: int) -> bool:
        """Whether a partition, or the work of a subtask at another parallelism, falls to us."""
        return index % self.parallelism == self.subtask


class StagedDataLost(RuntimeError):
    """A handle was committed whose data is neither staged nor published."""


def through_json(value: Json, what: str) -> Json:
    """Return `value` as it would come back from a checkpoint."""
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"A {what} is saved in checkpoints, so it must be a JSON value; {value!r} is not."
        ) from error


class Source(ABC):
    """Reads records, and can say where it is."""

    @abstractmethod
    def open(self, context: Context, position: Json) -> None:
        """Start after `position`. None means the beginning, or the end under `starts_at_end`."""

    @abstractmethod
    def poll(self) -> Sequence[Any] | None:
        """Return some records, an empty batch if none is ready, or None once there are no more."""

    @abstractmethod
    def position(self) -> Json:
        """Return where to resume so as to get just the records that `poll` has yet to return."""

    def acknowledge(self, position: Json) -> None:  # noqa: B027
        """Learn that `position` is durable, so what comes before it may be discarded."""

    @abstractmethod
    def cancel(self) -> None:
        """Stop reading: from now on `poll` returns None."""

    def close(self) -> None:  # noqa: B027
        """Release resources."""


class Sink(ABC):
    """Writes records with no transaction: at least once or, by key, effectively once."""

    @abstractmethod
    def open(self, context: Context) -> None:
        """Connect."""

    @abstractmethod
    def write(self, records: Sequence[Any]) -> None:
        """Accept records. They may stay in a buffer until `flush`."""

    @abstractmethod
    def flush(self) -> None:
        """Make every accepted record durable, or raise."""

    def close(self) -> None:  # noqa: B027
        """Release resources."""


class CommittingSink(ABC):
    """Writes records in two phases, so that they appear exactly once."""

    @abstractmethod
    def open(self, context: Context) -> None:
        """Connect, and discard what this subtask staged that is not in `context.pending`."""

    @abstractmethod
    def write(self, records: Sequence[Any]) -> None:
        """Accept records, which stay invisible to readers."""

    @abstractmethod
    def prepare(self, checkpoint: int) -> Json:
        """Stage the accepted records durably. Return their handle, or None if there are none."""

    @abstractmethod
    def commit(self, handle: Json) -> None:
        """Publish staged records. Any instance may be asked to, any number of times."""

    @abstractmethod
    def abort(self, handle: Json) -> None:
        """Discard staged records. Any instance may be asked to, any number of times."""

    def close(self) -> None:  # noqa: B027
        """Release resources, publishing nothing and leaving staged records as they are."""
