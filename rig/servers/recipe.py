"""What the rig needs to know about a kind of server."""

import signal
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from rig.servers.discovery import find, names
from rig.servers.server import Store
from rig.servers.urls import LOOPBACK


@dataclass(frozen=True)
class Programs:
    """Where a server's code is."""

    main: str
    jars: Sequence[str] = ()


@dataclass(frozen=True)
class Site:
    """Where one server runs, as the server itself sees it."""

    programs: Programs
    directory: str
    """Holds the recipe's files, and `data`."""
    ports: Mapping[str, int]
    password: str = field(repr=False)
    bind: str = LOOPBACK
    """The address to listen on. Clients are always told loopback."""
    java_options: Sequence[str] = ()
    as_root: bool = False

    @property
    def data(self) -> str:
        return f"{self.directory}/data"

    @property
    def port(self) -> int:
        return self.ports["client"]


class Recipe(Store):
    """How to fetch, configure, start and question one kind of server.

    A store's recipe module has an instance called `recipe`, and imports no driver until it is used.
    """

    executables: ClassVar[tuple[str, ...]]
    """Names that the main program goes by."""
    conda: ClassVar[tuple[str, ...]] = ()
    maven: ClassVar[tuple[str, ...]] = ()
    image: ClassVar[str | None] = None
    """The official image, pinned."""
    image_jars: ClassVar[tuple[str, ...]] = ()
    """The class path in that image. It starts with the directory that holds them all, as DIR/*."""
    compose_port: ClassVar[int | None] = None
    """The port in compose.yaml, if not the default."""
    ports: ClassVar[tuple[str, ...]] = ("client",)
    can_crash: ClassVar[bool] = True
    """If not, a report does not count it as a gap that no server was frozen or killed."""
    has_cluster: ClassVar[bool] = False
    """Whether a pool with several brokers runs it as a cluster."""
    classes_from: ClassVar[Recipe | None] = None
    """For a Java server that cannot start alone, the recipe whose archive of classes it uses."""
    refuses_root: ClassVar[bool] = False
    stop_signal: ClassVar[signal.Signals] = signal.SIGKILL
    """Ends the server quickly, with nothing left outside its directory."""

    @property
    def pinned_version(self) -> str:
        """The version that `rig servers install` fetches."""
        return self.maven[0].rpartition(":")[2] if self.maven else self.conda[0].partition("=")[2]

    def files(self, site: Site) -> Mapping[str, str]:
        """The files to write into the site's directory, by name."""
        return {}

    def environment(self, site: Site) -> Mapping[str, str]:
        return {}

    def setup(self, site: Site) -> Sequence[str]:
        """The command that fills the data directory. Its result is cached, so it uses no port."""
        return ()

    @abstractmethod
    def command(self, site: Site) -> Sequence[str]:
        """The command that runs the server in the foreground."""

    @abstractmethod
    def url(self, site: Site) -> str:
        """An administrator's URL, in the form that `RIG_<NAME>_URL` takes."""

    def settle(self, url: str) -> None:
        """Finish starting a server of our own. Called until it does not raise."""

    def rehearse(self, url: str) -> None:
        """Exercise a Java server once, so that the classes it loads can be archived."""


class EmbeddedRecipe(Recipe):
    """A store that is a library. There is nothing to run, so give only `probe` and `namespace`."""

    default_port = 0
    executables = ()

    def command(self, site: Site) -> Sequence[str]:
        return ()

    def url(self, site: Site) -> str:
        return ""


def store_names() -> list[str]:
    return names("rig.servers.recipes")


def server_names() -> list[str]:
    """The stores that have a server to install and run."""
    return [name for name in store_names() if not isinstance(recipe_for(name), EmbeddedRecipe)]


def recipe_for(name: str) -> Recipe:
    recipe: Recipe = find("rig.servers.recipes", name).recipe
    return recipe
