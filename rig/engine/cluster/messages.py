"""What the coordinator and the workers say to each other."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from rig.engine.subtask import Checkpoint

type Command = Literal["start", "trigger", "commit", "abort", "acknowledge"]


@dataclass(frozen=True, slots=True)
class Leader:
    """Left in the store, for workers to find."""

    term: int
    port: int


@dataclass(frozen=True, slots=True)
class Register:
    worker: int
    born: int
    """When the worker started, which tells a replacement from a zombie with the same id."""
    pid: int
    port: int
    """Where it takes shuffled records."""


class Heartbeat:
    pass


class Superseded:
    """Turns a zombie away."""


@dataclass(frozen=True, slots=True)
class Deploy:
    """Subtask K goes to worker K modulo the number of workers."""

    attempt: int
    parallelism: int
    restored: Checkpoint | None
    horizons: Mapping[int, int]
    """By subtask, the event time up to which output is already published."""
    ports: Mapping[int, int]


class Cancel:
    """Stop every subtask, and then answer `Drained`."""


class Drained:
    pass


@dataclass(frozen=True, slots=True)
class Order:
    """For every subtask, each of which answers with a `Report` of the same command."""

    command: Command
    argument: Any = None


@dataclass(frozen=True, slots=True)
class Report:
    attempt: int
    subtask: int
    about: Command | Literal["open", "exhausted", "failed"]
    detail: Any = None


@dataclass(frozen=True, slots=True)
class Saved:
    """The answer to a trigger: what the subtask's snapshot holds for its sinks."""

    records: int
    suppressed: int
    watermark: int
    replaying: bool
    error: str | None = None
    """Why the snapshot could not be written."""
