"""What the proxy records about each request."""

from enum import IntEnum
from typing import NamedTuple


class Role(IntEnum):
    """How much a request matters to a delivery guarantee."""

    BACKGROUND = 0
    """Handshakes, heartbeats, metadata and polls, whose number depends on timing."""
    READ = 1
    """Part of the work, with no effect that the proxy can see."""
    WRITE = 2
    COMMIT = 3
    """Makes changes durable or visible: a commit, a prepare, or a write outside a transaction."""


class Request(NamedTuple):
    """One request, without its contents, which could hold a password."""

    name: str
    """The store and the operation, such as `postgres.COMMIT`."""
    nth: int
    """Its place among the requests of this name, from 1."""
    number: int
    """Its place among the requests that are not background, from 1. Background has 0."""
    connection: int
    time: float
    role: Role
    refusable: bool
    """Whether the proxy can answer it with an error."""

    @property
    def background(self) -> bool:
        return self.role is Role.BACKGROUND

    @property
    def changes_state(self) -> bool:
        return self.role >= Role.WRITE

    @property
    def commit_like(self) -> bool:
        return self.role is Role.COMMIT

    def __str__(self) -> str:
        if self.background:
            return f"{self.name} number {self.nth}"
        return f"request {self.number} ({self.name})"
