"""A running server, as its tests see it, and the namespaces that it lends.

The three classes are in one file because each names the others.
"""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol
from urllib.parse import unquote

from rig.servers import passwords, urls
from rig.servers.errors import Unavailable
from rig.servers.gate import Gate


class Store(ABC):
    """How to talk to one kind of server. `Recipe` adds how to run it."""

    name: ClassVar[str]
    driver: ClassVar[str]
    """The module that the queries below import."""
    default_port: ClassVar[int]
    client_variables: ClassVar[tuple[str, ...]] = ()
    """Patterns for the variables that steer its clients. No pipeline inherits them."""
    password_variables: ClassVar[tuple[str, ...]] = ()
    """Those of them that hold a password."""
    shares_names: ClassVar[bool] = False
    """Whether a namespace is only a prefix, so that a name without it is the whole server's."""
    shares_log: ClassVar[bool] = False
    """Whether the readers of its log of changes, in any namespace, can disturb each other."""

    def resolve(self, url: str) -> str:
        """Rewrite a user's URL so that no option in it can override its host, login or path."""
        return url

    @abstractmethod
    def probe(self, url: str) -> tuple[str, str | None]:
        """Return the product and its version by a real query, or raise within a few seconds."""

    @abstractmethod
    def namespace(self, server: Server, name: str) -> AbstractContextManager[Namespace]:
        """Create an empty namespace, and afterwards remove it and nothing else."""


class TakesOrders(Protocol):
    def order(self, order: str) -> object: ...


@dataclass(frozen=True)
class Server:
    """Pausing or killing it first waits for other processes' tests, and then holds them back."""

    recipe: Store = field(repr=False)
    url: str = field(repr=False)
    way: str
    """One of url, container, process and library."""
    product: str
    version: str | None
    gate: Gate = field(repr=False)
    keeper: TakesOrders | None = field(default=None, repr=False)
    container_failure: str | None = None
    """Why this is a process, if a container was tried first."""
    brokers: int = 1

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
                self.heal()  # The last process to disrupt it may have died before it could.
            with self.recipe.namespace(self, f"rig_{secrets.token_hex(6)}") as namespace:
                try:
                    yield namespace
                finally:
                    self.heal()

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

    def disrupt_broker(self, action: str, broker: int) -> None:
        """Do `kill`, `freeze` or `cut-off` to one broker. `rig.faults.leaders` adds the proof."""
        self._disrupt(f"{action} {broker}")

    def heal(self) -> None:
        """Bring back whatever is down, and wait until it works."""
        if self.keeper:
            self.keeper.order("heal")

    def redact(self, text: str) -> str:
        """Remove this server's password from `text`."""
        return passwords.redact(text, [self.url], ordinary=[self.name])

    def __str__(self) -> str:
        way = self.way if self.brokers == 1 else f"{self.brokers} brokers, each a {self.way}"
        if self.container_failure:
            way += f", as its container failed: {self.container_failure}"
        return f"{self.product} {self.version or 'of unknown version'} ({way})"

    def _disrupt(self, order: str) -> None:
        if self.way == "library":
            raise Unavailable(f"{self.product} has no server to {order}.")
        if not self.keeper:
            variable = url_variable(self.name)
            raise Unavailable(f"The rig will not {order} a server of yours: unset {variable}.")
        self.gate.seize()
        self.keeper.order(order)


class Namespace:
    """A database, keyspace, bucket or topic prefix that starts empty and is removed afterwards."""

    visibility_lag = 0.0
    """The most seconds that readers may take to see what the server has acknowledged."""
    has_server_to_itself = False
    """Set by whoever has started a server for this namespace alone."""
    folder: Path | None = None
    """Where it is, if it is made of files that a client reaches without a server."""

    def __init__(
        self, server: Server, name: str, url: str, options: Mapping[str, Any] | None = None
    ) -> None:
        self.server = server
        self.name = name
        self.direct_url = url
        """For readers, and for anything else that faults must not touch."""
        self.url = url
        """For the connector under test. A fixture's passes through `proxy`."""
        self.options = dict(options or {})
        """What the driver needs besides the URL."""
        self.proxy: Any = None
        self.host, self.port = urls.address(url, server.recipe.default_port)

    def url_via(self, port: int) -> str:
        """The URL for a client that connects through a local port."""
        return urls.with_address(self.direct_url, urls.LOOPBACK, port)

    def environment(self, url: str) -> dict[str, str]:
        """The variables that lead a pipeline here, given the URL by which it is to connect."""
        return {url_variable(self.server.name): url}

    def address_parts(self, url: str) -> dict[str, str]:
        """What a client's configuration may need, given the URL by which it is to connect."""
        if not self.port:
            return {"url": url, "database": url}
        (host, port), (user, password) = urls.address(url, self.port), urls.credentials(url)
        login = {"user": user, "password": password}
        database = unquote(urls.split(url).path.lstrip("/"))
        return {"url": url, "host": host, "port": str(port), **login, "database": database}

    def leftovers(self) -> list[str]:
        """Describe the unfinished transactions and uploads here."""
        return []

    def __repr__(self) -> str:
        return f"<{self.server.name} namespace {self.name}>"


def url_variable(name: str) -> str:
    return f"RIG_{name.upper()}_URL"
