"""PostgreSQL, with prepared transactions and logical replication. A namespace is a database."""

import re
import signal
import socket
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rig.servers import urls
from rig.servers.database import Database
from rig.servers.passwords import is_throwaway
from rig.servers.recipe import Recipe, Site
from rig.servers.server import Namespace, Server
from rig.servers.urls import LOOPBACK

if TYPE_CHECKING:
    import psycopg

# Unless a URL gives these, libpq takes them from PG* variables or from the service in PGSERVICE.
_DIVERTING = (
    *("hostaddr", "options", "target_session_attrs", "require_auth", "channel_binding"),
    *("sslmode", "sslnegotiation", "sslrootcert", "gssencmode"),
)
_SETTLED = (
    *("host", "hostaddr", "port", "user", "passfile", "dbname", "service", "servicefile"),
    *("connect_timeout", "load_balance_hosts", "replication", "sslcertmode"),
)
_SCHEMA_OR_ROLE = re.compile(r"(?:-c\s*|--)(?:search[_-]path|role)=(?:\\.|\S)*", re.IGNORECASE)


def connect(url: str) -> psycopg.Connection[Any]:
    import psycopg

    return psycopg.connect(_shielded(url), autocommit=True, connect_timeout=10)


def _shielded(url: str) -> str:
    """Spell out libpq's own default for whatever this process's environment would change."""
    from psycopg.pq import Conninfo

    given = dict(urls.options(url))
    defaults = [
        (name, (option.compiled or b"").decode())
        for option in Conninfo.get_defaults()
        if (name := option.keyword.decode()) in _DIVERTING
        if name not in given and option.val != option.compiled
    ]
    return urls.with_options(url, defaults) if defaults else url


def _leads_to(host: str, address: str) -> bool:
    """Whether a host's name can stand for the address. A certificate may need the name."""
    try:
        return any(found[4][0] == address for found in socket.getaddrinfo(host, None))
    except OSError:
        return False


class PostgresNamespace(Database):
    def __init__(self, server: Server, name: str) -> None:
        url = _shielded(urls.with_path(server.url, name))
        host, port = urls.address(url, Postgres.default_port)
        self._by_socket = host.startswith("%")
        # A proxy needs TCP. The check of where a connection lands shows if it is the same server.
        url = urls.with_address(url, LOOPBACK, port) if self._by_socket else url
        super().__init__(server, name, url)

    def prepared(self) -> list[str]:
        with connect(self.server.url) as admin:
            query = "SELECT gid FROM pg_prepared_xacts WHERE database = %s"
            return [gid for (gid,) in admin.execute(query, [self.name])]

    def leftovers(self) -> list[str]:
        return [f"prepared transaction {gid!r}" for gid in self.prepared()]

    def environment(self, url: str) -> dict[str, str]:
        _, password = urls.credentials(url)
        variables = super().environment(url)
        if password and not self.server.controllable and not is_throwaway(password):
            variables["PGPASSWORD"] = password  # This lets a command line's URL go without it.
        return variables

    def address_parts(self, url: str) -> dict[str, str]:
        return super().address_parts(url) | {"jdbc_url": urls.as_jdbc(url, "postgresql")}

    def create(self) -> None:
        with connect(self.server.url) as admin:
            admin.execute(f"CREATE DATABASE {self.name} TEMPLATE template0")
            if not self.server.controllable:
                # The user's role may have a search path of its own, to schemas that are not here.
                role = f"ROLE SESSION_USER IN DATABASE {self.name}"
                admin.execute(f'ALTER {role} SET search_path = "$user", public')

    def drop(self) -> None:
        for gid in self.prepared():
            with connect(self.direct_url) as connection:
                connection.autocommit = False
                connection.tpc_rollback(gid)
        with connect(self.server.url) as admin:
            # Its replication slots go with it, but only those that nobody is reading.
            readers = "pg_replication_slots WHERE database = %s AND active"
            admin.execute(
                f"SELECT pg_terminate_backend(active_pid, 5000) FROM {readers}", [self.name]
            )
            admin.execute(f"DROP DATABASE {self.name} WITH (FORCE)")

    def whereabouts(self, url: str) -> str:
        with connect(url) as connection:
            [(database, schema)] = connection.execute("SELECT current_database(), current_schema()")
        return str(database) if schema == "public" else f"{database}, schema {schema}"

    def needs_login(self) -> bool:
        # Whoever logs in through a socket may have no password that would serve over TCP.
        return self._by_socket or super().needs_login()

    def create_login(self, password: str) -> None:
        with connect(self.server.url) as admin, admin.transaction():
            [(superuser,)] = admin.execute("SHOW is_superuser")
            rights = "LOGIN REPLICATION" if superuser == "on" else "LOGIN"
            admin.execute(f"CREATE ROLE {self.name} {rights} PASSWORD '{password}'")
            admin.execute(f"GRANT {self.name} TO SESSION_USER")
            admin.execute(f"ALTER DATABASE {self.name} OWNER TO {self.name}")

    def drop_login(self) -> None:
        with connect(self.server.url) as admin:
            admin.execute(f"DROP ROLE IF EXISTS {self.name}")


class Postgres(Recipe):
    name = "postgres"
    driver = "psycopg"
    default_port = 5432
    client_variables = (
        *("PGHOST*", "PGPORT", "PGDATABASE", "PGUSER", "PGPASS*", "PGSERVICE*", "PGSYSCONFDIR"),
        *("PGOPTIONS", "PGSSL*", "PGREQUIRE*", "PGGSS*", "PGCHANNELBINDING", "PGTARGETSESSION*"),
    )
    password_variables = ("PGPASSWORD",)
    shares_log = True  # The name of a replication slot is the whole server's.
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
            "wal_level": "logical",
            "max_replication_slots": 50,
            "max_wal_senders": 50,
            "dynamic_shared_memory_type": "mmap",
            # A killed server loses nothing by this: its writes are with the kernel.
            "fsync": "off",
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        return [site.programs.main, "-D", site.data, *options]

    def url(self, site: Site) -> str:
        return f"postgresql://rig:{site.password}@{LOOPBACK}:{site.port}/postgres"

    def resolve(self, url: str) -> str:
        """Let libpq weigh the URL, variables, service and password file, and see what it chose."""
        import psycopg

        with psycopg.connect(url, connect_timeout=10) as connection:
            info = connection.info
            settings = info.get_parameters()
            host = info.host
            if info.hostaddr and not _leads_to(host, info.hostaddr):
                host = info.hostaddr
            url = urls.with_path(f"postgresql://{LOOPBACK}", info.dbname)
            url = urls.with_address(url, host, info.port)
            url = urls.with_credentials(url, info.user, info.password)
        settings["options"] = _SCHEMA_OR_ROLE.sub("", settings.get("options", "")).strip()
        kept = [(name, value) for name, value in settings.items() if value and name not in _SETTLED]
        return urls.with_options(url, kept)

    def probe(self, url: str) -> tuple[str, str]:
        with connect(url) as connection:
            [(version,)] = connection.execute("SHOW server_version")
        return "PostgreSQL", version.split()[0]

    def namespace(self, server: Server, name: str) -> AbstractContextManager[Namespace]:
        return PostgresNamespace(server, name).lend()


recipe = Postgres()
