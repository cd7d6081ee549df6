"""A running server, as its tests see it."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from rig.servers import urls
from rig.servers.gate import Gate
from rig.servers.namespace import Namespace
from rig.servers.recipe import Recipe, Unavailable
from rig.servers.remote import RemoteKeeper


@dataclass(frozen=True)
class Server:
    """Pausing or killing it first waits for other processes' tests, and then holds them back."""

    recipe: Recipe = field(repr=False)
    url: str = field(repr=False)
    way: str
    """One of url, container, process and library."""
    product: str
    version: str | None
    gate: Gate = field(repr=False)
    keeper: RemoteKeeper | None = field(default=None, repr=False)

    @property
    def name(self) -> str:
        return self.recipe.name

    @property
    def controllable(self) -> bool:
        """Whether the rig started this server, and so may disrupt it."""
        return self.keeper is not None

    @contextmanager
    def namespace(self) -> Iterator[Namespace]:
        """Lend an empty namespace. A server left paused or killed is brought back at the end."""
        with self.gate.shared():
            if not self.gate.exclusive:
                self._heal()  # The last process to disrupt it may have died before it could.
            with self.recipe.namespace(self, f"rig_{secrets.token_hex(6)}") as namespace:
                try:
                    yield namespace
                finally:
                    self._heal()

    def pause(self) -> None:
        """Freeze the server with its connections open."""
        self._disrupt("pause")

    def resume(self) -> None:
        self._disrupt("resume")

    def kill(self) -> None:
        """Send SIGKILL, and leave the server down."""
        self._disrupt("kill")

    def restart(self) -> None:
        """Kill the server if it is up, and wait until it answers on the same port and data."""
        self._disrupt("restart")

    def redact(self, text: str) -> str:
        """Remove this server's password from `text`."""
        return urls.redact(text, self.url)

    def __str__(self) -> str:
        return f"{self.product} {self.version or 'of unknown version'} ({self.way})"

    def _heal(self) -> None:
        if self.keeper:
            self.keeper.order("heal")

    def _disrupt(self, order: str) -> None:
        if self.way == "library":
            raise Unavailable(f"{self.product} has no server to {order}.")
        if not self.keeper:
            raise Unavailable(
                f"The rig will not {order} a server of yours: unset {url_variable(self.name)}."
            )
        self.gate.seize()
        self.keeper.order(order)


def url_variable(name: str) -> str:
    return f"RIG_{name.upper()}_URL"
