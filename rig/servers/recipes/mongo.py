"""MongoDB, as a replica set of one so that it has transactions. A namespace is a database."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlencode

from rig.servers import urls
from rig.servers.namespace import Namespace
from rig.servers.recipe import LOOPBACK, Recipe, ServerError, Site
from rig.servers.server import Server

if TYPE_CHECKING:
    import pymongo

TRANSACTION_SECONDS = 5


def connect(url: str) -> "pymongo.MongoClient[Any]":
    import pymongo

    return pymongo.MongoClient(url, serverSelectionTimeoutMS=5000, serverMonitoringMode="poll")


class Mongo(Recipe):
    name = "mongo"
    driver = "pymongo"
    default_port = 27017
    executables = ("mongod",)
    conda = ("mongodb=8.0.23",)
    image = "mongo:8.0.29"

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
            f"--setParameter=transactionLifetimeLimitSeconds={TRANSACTION_SECONDS}",
        ]

    def url(self, site: Site) -> str:
        return f"mongodb://{LOOPBACK}:{site.port}/?directConnection=true"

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

    @contextmanager
    def namespace(self, server: Server, name: str) -> Iterator[Namespace]:
        parts = urls.split(server.url)
        options = dict(parse_qsl(parts.query))
        if parts.username:
            # The path also says where the user is defined, and it is about to change.
            options.setdefault("authSource", parts.path.lstrip("/") or "admin")
        url = parts._replace(path=f"/{name}", query=urlencode(options)).geturl()
        try:
            yield Namespace(server, name, url)
        finally:
            with connect(server.url) as client:
                if server.controllable and self._has_idle_transaction(client):
                    # A dead client's would hold up the drop for a minute.
                    server.gate.seize()
                    client.admin.command("killAllSessions", [])
                client.drop_database(name)

    def _has_idle_transaction(self, client: "pymongo.MongoClient[Any]") -> bool:
        idle: Any = [{"$currentOp": {"idleSessions": True}}, {"$match": {"type": "idleSession"}}]
        return bool(list(client.admin.aggregate(idle)))


recipe = Mongo()
