"""MySQL, or MariaDB in its place. A namespace is a database."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from rig.servers import urls
from rig.servers.database import Database
from rig.servers.errors import ServerError
from rig.servers.recipe import Recipe, Site
from rig.servers.server import Namespace, Server
from rig.servers.urls import LOOPBACK

if TYPE_CHECKING:
    import pymysql

_LOCKED = (1205, 3572)  # MariaDB's and MySQL's answers to NOWAIT.
# By these options, one driver or another would leave the database in a URL's path.
_DIVERTING = (
    *("database", "db", "dbname", "schema", "init_command", "initsql"),
    *("read_default_file", "read_default_group", "option_files"),
)


def connect(url: str, **options: Any) -> pymysql.Connection[Any]:
    """Connect by URL, which the driver cannot. It may end in `?ssl_disabled=true`."""
    from rig.servers.recipes._pymysql import Connection

    host, port = urls.address(url, MySQL.default_port)
    user, password = urls.credentials(url)
    database = unquote(urls.split(url).path.lstrip("/")) or None
    options.setdefault("ssl_disabled", "ssl_disabled=true" in urls.split(url).query.split("&"))
    # The driver would send a password as Latin-1, where every other client sends UTF-8.
    return Connection(
        host=host, port=port, user=user, password=password.encode(), database=database, **options
    )


@contextmanager
def _cursor(url: str) -> Iterator[Any]:
    with connect(url, autocommit=True, read_timeout=60) as admin, admin.cursor() as cursor:
        yield cursor


class MySQLNamespace(Database):
    def create(self) -> None:
        with _cursor(self.server.url) as cursor:
            cursor.execute(f"CREATE DATABASE {self.name}")

    def address_parts(self, url: str) -> dict[str, str]:
        unencrypted = ("sslMode", "DISABLED"), ("allowPublicKeyRetrieval", "true")
        return super().address_parts(url) | {"jdbc_url": urls.as_jdbc(url, "mysql", *unencrypted)}

    def whereabouts(self, url: str) -> str:
        with _cursor(url) as cursor:
            cursor.execute("SELECT DATABASE()")
            return str(cursor.fetchone()[0])

    def create_login(self, password: str) -> None:
        import pymysql

        with _cursor(self.server.url) as cursor:
            cursor.execute(f"CREATE USER {self.name} IDENTIFIED BY '{password}'")
            cursor.execute(f"GRANT ALL ON {self.name}.* TO {self.name}")
            if "MariaDB" not in self.server.product:
                cursor.execute(f"GRANT XA_RECOVER_ADMIN ON *.* TO {self.name}")
            # Only a pipeline that follows the log needs these, and the user may not have them.
            with suppress(pymysql.OperationalError):
                cursor.execute(f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {self.name}")

    def drop_login(self) -> None:
        with _cursor(self.server.url) as cursor:
            cursor.execute(f"DROP USER IF EXISTS {self.name}")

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
            self._end_connections(cursor)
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

    def _end_connections(self, admin: Any) -> None:
        import pymysql

        with ExitStack() as cleanup:
            # A login can always see and end its own connections, which the user's may not.
            is_admin = urls.credentials(self.direct_url) == urls.credentials(self.server.url)
            cursor = admin if is_admin else cleanup.enter_context(_cursor(self.direct_url))
            ours = "WHERE %s IN (db, user) AND id <> CONNECTION_ID()"
            cursor.execute(f"SELECT id FROM information_schema.processlist {ours}", [self.name])
            for (connection,) in cursor.fetchall():
                with suppress(pymysql.OperationalError):  # It may have just ended.
                    cursor.execute(f"KILL {connection}")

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
    client_variables = (
        *("MYSQL_PWD", "MYSQL_HOST", "MYSQL_TCP_PORT", "MYSQL_UNIX_PORT", "MYSQL_HOME"),
        *("MYSQL_GROUP_SUFFIX", "MYSQL_TEST_LOGIN_FILE", "MARIADB_HOST", "MARIADB_HOME"),
    )
    password_variables = ("MYSQL_PWD",)
    shares_log = True  # A reader of the binlog is thrown out by the next with the same server id.
    executables = ("mysqld", "mariadbd")
    conda = ("mysql-server=8.4.2",)
    image = "mysql:8.4.11"

    def files(self, site: Site) -> dict[str, str]:
        return {
            "init.sql": "FLUSH PRIVILEGES;\n"
            f"CREATE USER IF NOT EXISTS rig IDENTIFIED BY '{site.password}';\n"
            "GRANT ALL ON *.* TO rig WITH GRANT OPTION;\n"
            "DROP USER IF EXISTS root@localhost;\n"
        }

    def setup(self, site: Site) -> list[str]:
        main = Path(site.programs.main)
        if main.name != "mariadbd":
            return [str(main), *self._storage(site), "--skip-log-bin", "--initialize-insecure"]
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
            *("--log-bin=binlog", "--server-id=1", "--binlog-format=ROW", "--sync-binlog=0"),
            *("--binlog-row-metadata=FULL", "--log-bin-trust-function-creators"),
            *("--max-binlog-size=64M", "--binlog-expire-logs-seconds=3600"),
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

    def resolve(self, url: str) -> str:
        if {name.lower() for name, _ in urls.options(url)} & {"unix_socket", "socket"}:
            raise ValueError("it names a socket, and the rig needs a host and a port")
        return urls.flatten(url, self.default_port, without=_DIVERTING)

    def probe(self, url: str) -> tuple[str, str]:
        with connect(url, read_timeout=10) as connection, connection.cursor() as cursor:
            cursor.execute("SELECT VERSION()")
            (version,) = cursor.fetchone()
        return "MariaDB" if "MariaDB" in version else "MySQL", version.partition("-")[0]

    def namespace(self, server: Server, name: str) -> AbstractContextManager[Namespace]:
        return MySQLNamespace(server, name, urls.with_path(server.url, name)).lend()


recipe = MySQL()
