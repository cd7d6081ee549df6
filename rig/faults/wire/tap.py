"""What every source of sites has: a log of requests, and faults to aim at them."""

import difflib
import re
from collections.abc import Callable, Collection
from typing import ClassVar

from rig.faults.wire.board import Board
from rig.faults.wire.fault import ANY, WireFault
from rig.faults.wire.request import Action, Request
from rig.faults.wire.sequence import Sequence


class Tap:
    """Sits between a client and one resource. `operations` are its names, if they are fixed."""

    actions: ClassVar[tuple[Action, ...]]
    """What it can do to a request."""

    def __init__(
        self, resource: str, operations: Collection[str] | None, sequence: Sequence | None
    ) -> None:
        self.resource = resource
        """What the names of its requests start with."""
        self._operations = operations
        self._board = Board(resource, sequence or Sequence())

    @property
    def requests(self) -> list[Request]:
        """The requests since `clear`, oldest first. Only the newest 100,000 are kept."""
        with self._board.lock:
            return list(self._board.log)

    @property
    def counts(self) -> dict[str, int]:
        """How many requests of each name have come since `clear`."""
        with self._board.lock:
            return dict(self._board.counts)

    def clear(self) -> None:
        """Empty the log, and count from 1 again."""
        self._board.clear()

    def arm(
        self,
        name: str,
        action: Action | str,
        nth: int = 1,
        *,
        kill: Callable[[], object] | None = None,
        seconds: float | None = None,
        when: Callable[[Request], bool] | None = None,
    ) -> WireFault:
        """Aim a fault at the nth request from now that has this name or site, and meets `when`.

        The name "*" matches every request that is not background. The two killing actions call
        `kill`, from another thread. `seconds` is the latency, or how long a black hole or an outage
        lasts.
        """
        self._check_name(name)
        if action not in self.actions:
            choice = ", ".join(self.actions)
            raise ValueError(f"No action is called {action!r} here; choose from {choice}.")
        fault = WireFault(name, Action(action), nth, kill, seconds, when)
        self._board.arm(fault)
        return fault

    def disarm(self) -> None:
        """Cancel the faults that have not fired, end those that last, and discard late requests."""
        self._board.disarm()

    def _check_name(self, name: str) -> None:
        store, _, operation = re.split("[/%]", name)[0].partition(".")
        known = self._operations
        if name == ANY:
            return
        if store != self.resource or not operation.isidentifier():
            raise ValueError(
                f"No request can be called {name!r}; names here look like "
                f"'{self.resource}.OPERATION', with underscores between words."
            )
        if known is not None and operation not in known:
            nearest = difflib.get_close_matches(operation, known, n=1, cutoff=0)[0]
            raise ValueError(f"No request is called {name!r}; the nearest is '{store}.{nearest}'.")
