"""MySQL, or MariaDB in its place. A namespace is a database."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rig.servers import urls
from rig.servers.namespace import Namespace
from rig.servers.recipe import LOOPBACK, Recipe, ServerError, Site
from rig.servers.server import Server

if TYPE_CHECKING:
    import pymysql

_LOCKED = (1205, 3572)  # MariaDB's and MySQL's answers to NOWAIT.


def connect(url: str, **options: Any) -> "pymysql.Connection[Any]":
    """Connect by URL, which the driver cannot. It may end in `?ssl_disabled=true`."""
    from rig.servers.recipes._pymysql import Connection

    host, port = urls.address(url, MySQL.default_port)
    user, password = urls.credentials(url)
    database = urls.split(url).path.lstrip("/") or None
    options.setdefault("ssl_disabled", "ssl_disabled=true" in urls.split(url).query.split("&"))
    return Connection(
        host=host, port=port, user=user, password=password, database=database, **options
    )


@contextmanager
def _cursor(url: str) -> Iterator[Any]:
    with connect(url, autocommit=True, read_timeout=60) as admin, admin.cursor() as cursor:
        yield cursor


class MySQLNamespace(Namespace):
    def leftovers(self) -> list[str]:
        import pymysql

        # XA RECOVER does not say which database a transaction touches, but its locks do.
        locked = []
        with _cursor(self.direct_url) as cursor:
            cursor.execute("SHOW FULL TABLES WHERE Table_type = 'BASE TABLE'")
            for table, _ in cursor.fetchall():
                quoted = table.replace("`", "``")
                try:
                    # Not COUNT(*), for which MySQL takes no row locks.
                    cursor.execute(f"SELECT SUM(1) FROM `{quoted}` FOR UPDATE NOWAIT")
                except pymysql.OperationalError as error:
                    if error.args[0] not in _LOCKED:
                        raise
                    locked.append(f"a transaction that locks rows of {table!r}")
        return locked

    def drop(self) -> None:
        import pymysql

        with _cursor(self.server.url) as cursor:
            ours = "SELECT id FROM information_schema.processlist WHERE db = %s"
            cursor.execute(ours, [self.name])
            for (connection,) in cursor.fetchall():
                with suppress(pymysql.OperationalError):  # It may have just ended.
                    cursor.execute(f"KILL {connection}")
            if cursor.execute("XA RECOVER") and self.leftovers():
                self._roll_back(cursor)
            cursor.execute("SET lock_wait_timeout = 20, innodb_lock_wait_timeout = 20")
            try:
                cursor.execute(f"DROP DATABASE {self.name}")
            except pymysql.OperationalError as error:
                if error.args[0] not in _LOCKED:
                    raise
                raise ServerError(
                    f"A prepared transaction locks the database {self.name}. On a server of yours "
                    "the rig rolls one back only if its id holds that name, as `context.job` does. "
                    "Find it with XA RECOVER, roll it back, and drop the database."
                ) from error

    def _roll_back(self, cursor: Any) -> None:
        import pymysql

        if self.server.controllable:
            self.server.gate.seize()  # With no other test running, none is anybody else's.
        cursor.execute("XA RECOVER")
        for kind, length, _, data in cursor.fetchall():
            xid = data.encode() if isinstance(data, str) else data
            if self.server.controllable or self.name.encode() in xid:
                parts = xid[:length].hex(), xid[length:].hex()
                with suppress(pymysql.OperationalError):  # MariaDB's answer for an empty one.
                    cursor.execute("XA ROLLBACK X'{}', X'{}', {}".format(*parts, kind))


class MySQL(Recipe):
    name = "mysql"
    driver = "pymysql"
    default_port = 3306
    executables = ("mysqld", "mariadbd")
    conda = ("mysql-server=8.4.2",)
    image = "mysql:8.4.11"

    def files(self, site: Site) -> dict[str, str]:
        return {
            "init.sql": "FLUSH PRIVILEGES;\n"
            f"CREATE USER IF NOT EXISTS rig IDENTIFIED BY '{site.password}';\n"
            "GRANT ALL ON *.* TO rig;\n"
            "DROP USER IF EXISTS root@localhost;\n"
        }

    def setup(self, site: Site) -> list[str]:
        main = Path(site.programs.main)
        if main.name != "mariadbd":
            return [str(main), *self._storage(site), "--initialize-insecure"]
        installer = str(main.parent.with_name("bin") / "mariadb-install-db")
        return [installer, *self._storage(site), "--skip-test-db", "--skip-name-resolve"]

    def command(self, site: Site) -> list[str]:
        return [
            site.programs.main,
            *self._storage(site),
            f"--bind-address={site.bind}",
            f"--port={site.port}",
            f"--socket={site.directory}/socket",
            f"--pid-file={site.directory}/pid",
            f"--init-file={site.directory}/init.sql",
            "--max-connections=500",
            "--max-allowed-packet=64M",
            "--character-set-server=utf8mb4",
            "--skip-name-resolve",
            "--loose-mysqlx=OFF",
        ]

    def _storage(self, site: Site) -> list[str]:
        no_tls = "--skip-ssl" if site.programs.main.endswith("mariadbd") else "--tls-version="
        return [
            "--no-defaults",
            *(["--user=root"] if site.as_root else []),
            f"--datadir={site.data}",
            # The built-in default is a directory that only the packager's user can enter.
            f"--secure-file-priv={site.directory}",
            no_tls,
            "--loose-auto-generate-certs=OFF",
            "--skip-log-bin",
            "--performance-schema=OFF",
            "--loose-innodb-redo-log-capacity=32M",
            "--innodb-use-native-aio=OFF",
            # A killed server loses nothing by these: each commit still reaches the kernel.
            "--innodb-flush-log-at-trx-commit=2",
            "--innodb-flush-method=nosync",
            "--innodb-doublewrite=OFF",
        ]

    def url(self, site: Site) -> str:
        return f"mysql://rig:{site.password}@{LOOPBACK}:{site.port}"

    def probe(self, url: str) -> tuple[str, str]:
        with connect(url, read_timeout=10) as connection, connection.cursor() as cursor:
            cursor.execute("SELECT VERSION()")
            (version,) = cursor.fetchone()
        return "MariaDB" if "MariaDB" in version else "MySQL", version.partition("-")[0]

    @contextmanager
    def namespace(self, server: Server, name: str) -> Iterator[Namespace]:
        namespace = MySQLNamespace(server, name, urls.with_path(server.url, name))
        with _cursor(server.url) as cursor:
            cursor.execute(f"CREATE DATABASE {name}")
        try:
            yield namespace
        finally:
            namespace.drop()


recipe = MySQL()
