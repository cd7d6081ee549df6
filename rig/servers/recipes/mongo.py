"""MongoDB, as a replica set of one so that it has transactions. A namespace is a database."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from rig.servers import urls
from rig.servers.database import Database
from rig.servers.errors import ServerError
from rig.servers.recipe import Recipe, Site
from rig.servers.server import Namespace, Server
from rig.servers.urls import LOOPBACK

if TYPE_CHECKING:
    import pymongo

_TRANSACTION_SECONDS = 5
_LOGIN_OPTIONS = ("authsource", "authmechanism", "authmechanismproperties")
_DIVERTING = (
    *("database", "db", "dbname", "directconnection", "replicaset", "loadbalanced"),
    *("srvservicename", "srvmaxhosts"),
)


def connect(url: str) -> pymongo.MongoClient[Any]:
    import pymongo

    return pymongo.MongoClient(url, serverSelectionTimeoutMS=5000, serverMonitoringMode="poll")


class MongoNamespace(Database):
    def create(self) -> None:
        """A database comes to be with its first write."""

    def drop(self) -> None:
        with connect(self.server.url) as client:
            # This waits for any transaction that a dead client left here to expire.
            client.drop_database(self.name)

    def whereabouts(self, url: str) -> str:
        with connect(url) as client:
            return str(client.get_default_database().command("dbStats")["db"])

    def create_login(self, password: str) -> None:
        with connect(self.server.url) as client:
            client[self.name].command("createUser", self.name, pwd=password, roles=["dbOwner"])

    def login_url(self, password: str) -> str:
        url = super().login_url(password)
        return urls.with_options(url, [("authSource", self.name)], without=_LOGIN_OPTIONS)

    def drop_login(self) -> None:
        with connect(self.server.url) as client:
            client[self.name].command("dropAllUsersFromDatabase")


class Mongo(Recipe):
    name = "mongo"
    driver = "pymongo"
    default_port = 27017
    executables = ("mongod",)
    conda = ("mongodb=8.0.23",)
    image = "mongo:8.0.29"

    def environment(self, site: Site) -> dict[str, str]:
        # The official image sets this to 0, with which MongoDB 8 refuses to start on Linux 6.19
        # and later, or crashes there: SERVER-121912.
        return {"GLIBC_TUNABLES": "glibc.pthread.rseq=1"}

    def command(self, site: Site) -> list[str]:
        return [
            site.programs.main,
            f"--bind_ip={site.bind}",
            f"--port={site.port}",
            f"--dbpath={site.data}",
            *("--replSet=rig", "--nounixsocket", "--quiet"),
            *("--oplogSize=256", "--wiredTigerCacheSizeGB=0.5"),
            "--setParameter=diagnosticDataCollectionEnabled=false",
            # A killed client's transaction keeps its locks until then. The default is a minute.
            f"--setParameter=transactionLifetimeLimitSeconds={_TRANSACTION_SECONDS}",
        ]

    def url(self, site: Site) -> str:
        return f"mongodb://{LOOPBACK}:{site.port}/?directConnection=true"

    def resolve(self, url: str) -> str:
        """Name the primary alone. A driver that looked for it itself would go around a proxy."""
        with connect(url) as client:
            client.admin.command("ping")
            host, port = client.primary or min(client.nodes)
        parts = urls.split(url)
        given = {name.lower() for name, _ in urls.options(url)}
        by_dns = parts.scheme == "mongodb+srv"
        added = [("directConnection", "true")]
        if by_dns and not given & {"tls", "ssl"}:
            added.append(("tls", "true"))
        if parts.username and "authsource" not in given:
            # The path also says where the user is defined, and a namespace changes the path.
            home = "" if by_dns else unquote(parts.path.lstrip("/"))
            added.append(("authSource", home or "admin"))
        url = parts._replace(scheme="mongodb", path=parts.path or "/").geturl()
        url = urls.with_address(url, host, port or self.default_port)
        return urls.with_options(url, added, without=_DIVERTING)

    def probe(self, url: str) -> tuple[str, str]:
        with connect(url) as client:
            return "MongoDB", client.server_info()["version"]

    def settle(self, url: str) -> None:
        with connect(url) as client:
            hello = client.admin.command("hello")
            if "setName" not in hello:
                members = [{"_id": 0, "host": urls.split(url).netloc}]
                client.admin.command("replSetInitiate", {"_id": "rig", "members": members})
            if not hello["isWritablePrimary"]:
                raise ServerError("not yet primary")

    def namespace(self, server: Server, name: str) -> AbstractContextManager[Namespace]:
        return MongoNamespace(server, name, urls.with_path(server.url, name)).lend()


recipe = Mongo()
