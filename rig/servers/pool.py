"""Finds or starts each server once for a whole run."""

import logging
import os
import pkgutil
import secrets
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from filelock import FileLock

from rig.servers import environment, urls
from rig.servers.cache import cache_dir
from rig.servers.errors import ServerError, StartFailed, Unavailable
from rig.servers.gate import Gate
from rig.servers.image import image_variable
from rig.servers.keeper import HOSTS, keeper_name
from rig.servers.process import ProcessHost
from rig.servers.recipe import EmbeddedRecipe, Recipe, recipe_for
from rig.servers.remote import RemoteKeeper
from rig.servers.server import Server, url_variable

WAYS = ("url", *HOSTS)
BROKERS = (1, 3)
_log = logging.getLogger(__name__)


def warm_dir() -> Path:
    """The directory of the pool that `rig servers up` keeps."""
    return Path(os.environ.get("RIG_WARM_DIR") or cache_dir() / "warm").resolve()


@dataclass(frozen=True)
class PoolAddress:
    """All that another process needs for `Pool.join`. It holds no password."""

    way: str | None
    directory: Path
    owner_pid: int
    warm: bool
    brokers: int = 1


class Pool:
    """The servers of one run, which other processes share through `address` and `join`.

    `way` forces one of `WAYS`. The servers stop on `close`, or when the owner dies. Unless `warm`,
    the pool ignores the servers of `rig servers up`, so disrupting its own holds nobody else up.
    Unless `users`, it ignores those in `RIG_<NAME>_URL`. With three `brokers`, its Kafka is a
    cluster.
    """

    def __init__(
        self,
        way: str | None = None,
        directory: Path | None = None,
        owner_pid: int | None = None,
        *,
        warm: bool = True,
        users: bool = True,
        brokers: int = 1,
    ) -> None:
        if way not in (None, *WAYS):
            raise ValueError(f"way must be one of {', '.join(WAYS)}, not {way!r}.")
        if brokers not in BROKERS:
            raise ValueError(f"brokers must be 1 or 3, not {brokers!r}.")
        self._ways = (way,) if way else WAYS if users else tuple(HOSTS)
        self.directory = directory or Path(tempfile.gettempdir(), f"rig-{secrets.token_hex(8)}")
        owner_pid = os.getpid() if owner_pid is None else owner_pid
        self.address = PoolAddress(way, self.directory, owner_pid, warm, brokers)
        self._joined = False
        self.gate = Gate(warm_dir() if warm and warm_dir().exists() else self.directory)
        self._keepers: dict[str, RemoteKeeper | None] = {}
        self._by_brokers = {brokers: self}
        self.servers: dict[str, Server] = {}
        """Those that this process has asked for and got."""

    @classmethod
    def join(cls, address: PoolAddress, gate: Gate | None = None) -> Self:
        """Share the servers of another process's pool. Closing the result leaves them running.

        A process whose parent holds the pool's gate for it must give a `gate` of its own, or it
        could queue behind someone who is waiting for that parent.
        """
        place = address.way, address.directory, address.owner_pid
        pool = cls(*place, warm=address.warm, brokers=address.brokers)
        pool._joined, pool.gate = True, gate or pool.gate
        return pool

    def with_brokers(self, brokers: int) -> Pool:
        """The same servers, except that Kafka has so many brokers. They stop with this pool."""
        if brokers not in self._by_brokers:
            pool = self.join(replace(self.address, brokers=brokers), self.gate)
            pool._ways = self._ways
            self._by_brokers[brokers] = pool
        return self._by_brokers[brokers]

    def why_no_cluster(self, name: str, brokers: int) -> str:
        """Why the pool cannot have so many brokers, if it cannot."""
        variable = url_variable(name)
        if brokers == 1 or "url" not in self._ways:
            return ""
        if self.address.way == "url":
            remedy = "leave out --servers url"
        elif os.environ.get(variable):
            remedy = f"unset {variable}, or add --servers process"
        else:
            return ""
        return (
            f"The rig must start a cluster of {brokers} brokers itself, since it never disrupts a "
            f"server of yours: {remedy}."
        )

    def choose(self, name: str) -> str:
        """Say which way the server would be had, or raise `Unavailable`."""
        recipe = recipe_for(name)
        if not find_spec(recipe.driver):
            raise Unavailable(
                f"{name} needs the {recipe.driver} module: install stream-rig's `{name}` extra"
            )
        if isinstance(recipe, EmbeddedRecipe):
            return "library"
        if why := self.why_no_cluster(name, self._brokers(name)):
            raise Unavailable(why)
        obstacles = []
        if "url" in self._ways:
            if os.environ.get(url_variable(name)):
                return "url"
            obstacles.append(f"{url_variable(name)} is not set")
        if keeper := self._running(name):
            return str(keeper.way)
        for way in (way for way in self._ways if way in HOSTS):
            if not (obstacle := pkgutil.resolve_name(HOSTS[way]).obstacle(recipe)):
                return way
            obstacles.append(obstacle)
        raise Unavailable(f"no {name} server: {'; '.join(obstacles)}")

    def start(self, name: str) -> None:
        """Begin to start a server without waiting for it, so that several start at once."""
        if name in self._keepers:
            return
        keeper = None
        if (way := self.choose(name)) in HOSTS and not (keeper := self._running(name)):
            with self._lock(name):
                if not (keeper := self._running(name)):
                    keeper = self._keeper(self.directory, name)
                    keeper.stop()
                    keeper.spawn(way, self.address.owner_pid)
        self._keepers[name] = keeper

    def server(self, name: str) -> Server:
        """Return the server once it answers. Raises `Unavailable` or `ServerError`."""
        if name not in self.servers:
            self.start(name)
            recipe, keeper = recipe_for(name), self._keepers[name]
            self.servers[name] = (
                self._kept_server(recipe, keeper) if keeper else self._unkept_server(recipe)
            )
        return self.servers[name]

    def redact(self, text: str) -> str:
        """Remove from `text` the password of any server that the pool has or could be given."""
        # A copy, since a log's thread may be here while another gets a server.
        return environment.redact(text, [server.url for server in self.servers.copy().values()])

    def close(self) -> None:
        if self._joined:
            return
        with ThreadPoolExecutor() as threads:
            list(threads.map(RemoteKeeper.stop, RemoteKeeper.all_in(self.directory)))
        shutil.rmtree(self.directory, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _brokers(self, name: str) -> int:
        return self.address.brokers if recipe_for(name).has_cluster else 1

    def _keeper(self, directory: Path, name: str) -> RemoteKeeper:
        return RemoteKeeper(directory, keeper_name(name, self.address.brokers))

    def _running(self, name: str) -> RemoteKeeper | None:
        directories = [self.directory, warm_dir()] if self.address.warm else [self.directory]
        keepers = (self._keeper(directory, name) for directory in directories)
        return next((keeper for keeper in keepers if keeper.way in self._ways), None)

    def _lock(self, name: str) -> FileLock:
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(self.directory / f"{name}.lock")

    def _kept_server(self, recipe: Recipe, keeper: RemoteKeeper) -> Server:
        try:
            description = keeper.order("describe")
        except ServerError as error:
            # Another process may be replacing the keeper, so ask again once the lock is ours.
            with self._lock(recipe.name):
                if isinstance(error, StartFailed) and self._may_replace_container(recipe, keeper):
                    self._replace_container(recipe, keeper, error)
            description = keeper.order("describe")
        return Server(
            recipe,
            **description,
            gate=self.gate,
            keeper=keeper,
            container_failure=keeper.container_failure,
            brokers=self._brokers(recipe.name),
        )

    def _may_replace_container(self, recipe: Recipe, keeper: RemoteKeeper) -> bool:
        asked_for = self.address.way or os.environ.get(image_variable(recipe.name))
        return keeper.way == "container" and keeper.pool == self.directory and not asked_for

    def _replace_container(self, recipe: Recipe, keeper: RemoteKeeper, error: StartFailed) -> None:
        if obstacle := ProcessHost.obstacle(recipe):
            hint = f"A local process would take the container's place, but is {obstacle}."
            raise StartFailed(f"{error}\n{hint}") from None
        _log.warning("A local process takes the place of a container, because %s", error)
        keeper.stop()
        keeper.spawn("process", self.address.owner_pid, str(error).splitlines()[-1][:200])

    def _unkept_server(self, recipe: Recipe) -> Server:
        if isinstance(recipe, EmbeddedRecipe):
            return Server(recipe, "", "library", *recipe.probe(""), self.gate)
        variable = url_variable(recipe.name)
        url = os.environ[variable]
        try:
            urls.address(url, recipe.default_port)
            # Such an @ ends a password that held a / ? or #, whose start would pass for a host.
            parts = urls.split(url)
            if "@" in parts.path + parts.fragment + parts.query.partition("=")[0]:
                raise ValueError
        except ValueError:
            # The parser's own message may quote a password.
            problem = "it is not a URL; percent-encode any / ? # [ ] or @ in its password"
        else:
            try:
                resolved = recipe.resolve(url)
                return Server(recipe, resolved, "url", *recipe.probe(resolved), self.gate)
            except Exception as error:
                what = "cannot be used" if isinstance(error, ValueError) else "did not answer"
                problem = self.redact(f"{url} {what}: {error}")
        raise ServerError(f"{variable} is set, but {problem}")
