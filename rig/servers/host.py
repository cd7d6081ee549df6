"""What it takes to run a recipe, whether as a process or in a container."""

import random
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rig.servers.errors import ServerError
from rig.servers.recipe import Recipe, Site
from rig.servers.urls import LOOPBACK

_START_DEADLINE = 180.0
# Below the ephemeral ranges, so that no outgoing connection takes a port during a restart.
_PORTS = range(15000, 32000)


class Host(ABC):
    """One server. Its ports and data last from construction to `close`."""

    recipe: Recipe
    site: Site
    version: str | None = None
    """What was started, for a server that cannot be asked."""

    @abstractmethod
    def launch(self) -> None: ...

    @abstractmethod
    def alive(self) -> bool: ...

    @abstractmethod
    def pause(self) -> None: ...

    @abstractmethod
    def resume(self) -> None: ...

    @abstractmethod
    def kill(self) -> None:
        """Send SIGKILL, and return once the server is gone."""

    @abstractmethod
    def log(self) -> str: ...

    def disrupt(self, action: str, broker: int) -> None:
        raise ServerError(f"{self.recipe.name} is one node, with no broker {broker} to {action}.")

    def mend(self) -> None:  # noqa: B027
        """Undo `disrupt`."""

    def start(self) -> tuple[str, str | None]:
        """Launch the server and wait until it answers. Return its product and version."""
        self.launch()
        url = self.recipe.url(self.site)
        self._until(lambda: socket.create_connection((LOOPBACK, self.site.port), 1).close())
        product, version = self._until(lambda: self.recipe.probe(url))
        self._until(lambda: self.recipe.settle(url))
        return product, version or self.version

    def failure(self, what: str) -> ServerError:
        tail = "\n".join(line[:400] for line in self.log().splitlines()[-40:])
        return ServerError(f"{self.recipe.name} {what}. Its log ends:\n{tail}")

    def _until[T](self, query: Callable[[], T]) -> T:
        deadline = time.monotonic() + _START_DEADLINE
        while self.alive():
            try:
                return query()
            except Exception as error:
                if time.monotonic() > deadline:
                    what = f"did not answer within {_START_DEADLINE:.0f} s ({error})"
                    raise self.failure(what) from error
                time.sleep(0.01)
        raise self.failure("exited while starting")


class NodeHost(Host):
    """A way to run one process: a whole server, or one node of a cluster."""

    @classmethod
    @abstractmethod
    def obstacle(cls, recipe: Recipe) -> str | None:
        """Why the recipe cannot be run this way and how to mend that, or None if it can."""

    @abstractmethod
    def __init__(
        self, recipe: Recipe, cleanup: ExitStack, cluster_ports: Mapping[str, int] | None = None
    ) -> None:
        """Make everything ready for `launch`, and put its undoing on `cleanup`.

        A node of a cluster is given ports, all on this machine's loopback. Any other chooses them.
        """


def write_files(recipe: Recipe, site: Site, directory: Path) -> None:
    for name, text in recipe.files(site).items():
        (directory / name).write_text(text)


@contextmanager
def reserve_ports(names: Sequence[str]) -> Iterator[dict[str, int]]:
    """Choose free TCP ports. Holding the UDP port of each number keeps other rigs off it."""
    with ExitStack() as held:
        ports: list[int] = []
        for port in random.SystemRandom().sample(_PORTS, 500):
            claim = held.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            try:
                claim.bind((LOOPBACK, port))
                with socket.socket() as trial:
                    trial.bind((LOOPBACK, port))
            except OSError:
                continue
            # MinIO also listens on the other loopback address, unless it finds that one taken.
            with suppress(OSError):
                held.enter_context(socket.socket(socket.AF_INET6)).bind(("::1", port))
            ports.append(port)
            if len(ports) == len(names):
                yield dict(zip(names, ports, strict=True))
                return
        raise ServerError(f"Found no free port from {_PORTS.start} to {_PORTS.stop}.")
