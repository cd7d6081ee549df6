"""PostgreSQL, with prepared transactions. A namespace is a database."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rig.servers import urls
from rig.servers.namespace import Namespace
from rig.servers.recipe import LOOPBACK, Recipe, Site
from rig.servers.server import Server

if TYPE_CHECKING:
    import psycopg


def connect(url: str) -> "psycopg.Connection[Any]":
    import psycopg

    return psycopg.connect(url, autocommit=True, connect_timeout=10)


class PostgresNamespace(Namespace):
    def prepared(self) -> list[str]:
        with connect(self.server.url) as admin:
            query = "SELECT gid FROM pg_prepared_xacts WHERE database = %s"
            return [gid for (gid,) in admin.execute(query, [self.name])]

    def leftovers(self) -> list[str]:
        return [f"prepared transaction {gid!r}" for gid in self.prepared()]


class Postgres(Recipe):
    name = "postgres"
    driver = "psycopg"
    default_port = 5432
    executables = ("postgres",)
    conda = ("postgresql=17.10",)
    image = "postgres:17.11"
    refuses_root = True
    stop_signal = signal.SIGQUIT  # SIGKILL would leak a System V memory segment.

    def files(self, site: Site) -> dict[str, str]:
        return {"password": site.password, "hba.conf": "host all all 0.0.0.0/0 md5\n"}

    def setup(self, site: Site) -> list[str]:
        return [
            str(Path(site.programs.main).with_name("initdb")),
            f"--pgdata={site.data}",
            f"--pwfile={site.directory}/password",
            *("--username=rig", "--auth=md5", "--encoding=UTF8", "--no-locale", "--no-sync"),
        ]

    def command(self, site: Site) -> list[str]:
        settings = {
            "listen_addresses": site.bind,
            "port": site.port,
            "unix_socket_directories": "",
            "hba_file": f"{site.directory}/hba.conf",
            "max_connections": 300,
            "max_prepared_transactions": 300,
            "dynamic_shared_memory_type": "mmap",
            # A killed server loses nothing by this: its writes are with the kernel.
            "fsync": "off",
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        return [site.programs.main, "-D", site.data, *options]

    def url(self, site: Site) -> str:
        return f"postgresql://rig:{site.password}@{LOOPBACK}:{site.port}/postgres"

    def probe(self, url: str) -> tuple[str, str]:
        with connect(url) as connection:
            [(version,)] = connection.execute("SHOW server_version")
        return "PostgreSQL", version.split()[0]

    @contextmanager
    def namespace(self, server: Server, name: str) -> Iterator[Namespace]:
        namespace = PostgresNamespace(server, name, urls.with_path(server.url, name))
        with connect(server.url) as admin:
            admin.execute(f"CREATE DATABASE {name} TEMPLATE template0")
        try:
            yield namespace
        finally:
            for gid in namespace.prepared():
                with connect(namespace.direct_url) as connection:
                    connection.autocommit = False
                    connection.tpc_rollback(gid)
            with connect(server.url) as admin:
                admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


recipe = Postgres()
