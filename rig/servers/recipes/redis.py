"""Redis, with an append-only file. A namespace is a numbered database that was empty."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rig.servers import urls
from rig.servers.namespace import Namespace
from rig.servers.recipe import LOOPBACK, Recipe, ServerError, Site
from rig.servers.server import Server

_CLAIM_SECONDS = 24 * 60 * 60


def connect(url: str) -> Any:
    import redis

    return redis.Redis.from_url(url, socket_timeout=10)


class Redis(Recipe):
    name = "redis"
    driver = "redis"
    default_port = 6379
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
            number = self._claim_empty_database(admin, name, home)
        url = urls.with_path(server.url, str(number))
        try:
            yield Namespace(server, name, url)
        finally:
            with connect(url) as client, connect(claims) as admin:
                client.flushdb()
                admin.delete(f"stream-rig:claim:{number}")

    def _claim_empty_database(self, admin: Any, name: str, home: int) -> int:
        # From the top, because applications take the low numbers.
        for number in range(int(admin.config_get("databases")["databases"]) - 1, 0, -1):
            claim = f"stream-rig:claim:{number}"
            if number != home and admin.set(claim, name, nx=True, ex=_CLAIM_SECONDS):
                if f"db{number}" not in admin.info("keyspace"):
                    return number
                admin.delete(claim)
        raise ServerError("Redis has no empty database to lend: raise its `databases` setting.")


recipe = Redis()
