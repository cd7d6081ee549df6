"""Redis, with an append-only file. A namespace is a numbered database that was empty."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rig.servers import urls
from rig.servers.database import Misdirected
from rig.servers.errors import ServerError
from rig.servers.recipe import Recipe, Site
from rig.servers.server import Namespace, Server
from rig.servers.urls import LOOPBACK

_CLAIM_SECONDS = 24 * 60 * 60


def connect(url: str) -> Any:
    import redis

    return redis.Redis.from_url(url, socket_timeout=10)


class Redis(Recipe):
    name = "redis"
    driver = "redis"
    default_port = 6379
    client_variables = password_variables = ("REDISCLI_AUTH", "VALKEYCLI_AUTH")
    executables = ("redis-server", "valkey-server")
    conda = ("redis-server=8.8.0",)
    image = "redis:8.10.1"

    def command(self, site: Site) -> list[str]:
        return [
            site.programs.main,
            *("--bind", site.bind, "--port", str(site.port), "--dir", site.data),
            *("--protected-mode", "no", "--databases", "256", "--save", ""),
            # Each write reaches the kernel before its reply, so a killed server loses nothing.
            *("--appendonly", "yes", "--appendfsync", "no"),
        ]

    def url(self, site: Site) -> str:
        return f"redis://{LOOPBACK}:{site.port}/0"

    def resolve(self, url: str) -> str:
        if urls.split(url).scheme == "unix":
            raise ValueError("it names a socket, and the rig needs a host and a port")
        with connect(url) as client:
            home = client.get_connection_kwargs().get("db", 0)
        return urls.with_path(urls.flatten(url, self.default_port, ("db", "database")), str(home))

    def probe(self, url: str) -> tuple[str, str]:
        with connect(url) as client:
            client.dbsize()  # Unlike INFO, this is refused while the data is loading.
            about = client.info("server")
        product = about.get("server_name", "redis")
        return product.title(), str(about[f"{product}_version"])

    @contextmanager
    def namespace(self, server: Server, name: str) -> Iterator[Namespace]:
        with connect(server.url) as users:
            home = users.get_connection_kwargs().get("db", 0)
        # Always in database 0, so that rigs with different URLs see each other's claims.
        claims = urls.with_path(server.url, "0")
        with connect(claims) as admin:
            number = self._claim_empty_database(admin, name, home, not server.controllable)
        url = urls.with_path(server.url, str(number))
        database = _own_database(url) if server.controllable else _users_database(url, number)
        try:
            with database as lent_url:
                yield Namespace(server, name, lent_url)
        finally:
            with connect(claims) as admin:
                admin.delete(f"stream-rig:claim:{number}")

    def _claim_empty_database(self, admin: Any, name: str, home: int, shared: bool) -> int:
        # An application's cache or queue may be empty just now, but its clients are there.
        in_use = {int(client["db"]) for client in admin.client_list()} if shared else set()
        # From the top, because applications take the low numbers.
        for number in range(int(admin.config_get("databases")["databases"]) - 1, 0, -1):
            claim = f"stream-rig:claim:{number}"
            if number not in {home, *in_use} and admin.set(claim, name, nx=True, ex=_CLAIM_SECONDS):
                if f"db{number}" not in admin.info("keyspace"):
                    return number
                admin.delete(claim)
        raise ServerError("Redis has no empty database to lend: raise its `databases` setting.")


@contextmanager
def _own_database(url: str) -> Iterator[str]:
    try:
        yield url
    finally:
        with connect(url) as client:
            client.flushdb()


@contextmanager
def _users_database(url: str, number: int) -> Iterator[str]:
    """The user's programs know nothing of the claim, so delete only what came through a relay."""
    from rig.servers.recipes._redis_relay import Relay
    from rig.servers.recipes._redis_writes import Writes

    with connect(url) as client:
        _confirm(client, number)
        writes = Writes(client.command())
    try:
        with Relay(url, writes.note) as relay:
            yield relay.url
    finally:
        with connect(url) as client:
            _confirm(client, number)
            cursor = None
            while cursor != 0:
                cursor, keys = client.scan(cursor or 0, count=5000)
                if ours := [key for key in keys if key in writes]:
                    client.unlink(*ours)
            if left := client.dbsize():
                warnings.warn(
                    f"Redis database {number} got {left} keys that the rig did not see written, "
                    "so it has left them there.",
                    stacklevel=1,
                )


def _confirm(client: Any, number: int) -> None:
    if (actual := client.client_info()["db"]) != number:
        raise Misdirected("redis", f"database {number}", f"database {actual}")


recipe = Redis()
