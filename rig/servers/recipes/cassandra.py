"""Apache Cassandra, as one node. A namespace is a keyspace."""

import json
from contextlib import AbstractContextManager
from typing import Any

from rig.servers import urls
from rig.servers.database import Database
from rig.servers.recipe import Recipe, Site
from rig.servers.recipes._java import java
from rig.servers.server import Namespace, Server
from rig.servers.urls import LOOPBACK

_EXPORTED = (
    "java.base/jdk.internal.misc",
    "java.management.rmi/com.sun.jmx.remote.internal.rmi",
    "java.management/com.sun.jmx.remote.security",
    "java.rmi/sun.rmi.registry",
    "java.rmi/sun.rmi.server",
    "java.sql/java.sql",
)
_OPENED_IN_BASE = (
    *("java.io", "java.lang", "java.lang.module", "java.lang.ref", "java.lang.reflect"),
    *("java.math", "java.nio", "java.util", "java.util.concurrent", "java.util.concurrent.atomic"),
    *("jdk.internal.loader", "jdk.internal.math", "jdk.internal.module", "jdk.internal.ref"),
    *("jdk.internal.reflect", "jdk.internal.util.jar", "sun.nio.ch"),
)
_LOGGING = """\
<configuration>
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%d %p %c{0} %m%n</pattern></encoder>
  </appender>
  <root level="WARN"><appender-ref ref="out"/></root>
</configuration>
"""


def connect(url: str) -> Any:
    """Open a session by URL, which the driver cannot. End it with `session.cluster.shutdown()`."""
    from cassandra.auth import PlainTextAuthProvider
    from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile
    from cassandra.policies import RoundRobinPolicy

    host, port = urls.address(url, Cassandra.default_port)
    user, password = urls.credentials(url)
    profile = ExecutionProfile(load_balancing_policy=RoundRobinPolicy(), request_timeout=60)
    cluster = Cluster(
        [host],
        port,
        auth_provider=PlainTextAuthProvider(user, password) if user else None,
        protocol_version=4,
        execution_profiles={EXEC_PROFILE_DEFAULT: profile},
        schema_metadata_enabled=False,
        token_metadata_enabled=False,
        connect_timeout=20,
        control_connection_timeout=20,
    )
    return cluster.connect(urls.split(url).path.lstrip("/") or None)


def _execute(url: str, *statements: str) -> Any:
    session = connect(url)
    with session.cluster:
        return [session.execute(statement).one() for statement in statements][-1]


def _create(keyspace: str) -> str:
    replication = "{'class': 'SimpleStrategy', 'replication_factor': 1}"
    return f"CREATE KEYSPACE {keyspace} WITH replication = {replication}"


class Keyspace(Database):
    def create(self) -> None:
        _execute(self.server.url, _create(self.name))

    def drop(self) -> None:
        _execute(self.server.url, f"DROP KEYSPACE {self.name}")

    def whereabouts(self, url: str) -> str:
        session = connect(url)
        with session.cluster:
            # CQL has no query for this, but the server must accept the driver's USE.
            return str(session.keyspace)

    def create_login(self, password: str) -> None:
        session = connect(self.server.url)
        with session.cluster:
            session.execute(
                f"CREATE ROLE {self.name} WITH LOGIN = true AND PASSWORD = '{password}'"
            )
            session.execute(f"GRANT ALL ON KEYSPACE {self.name} TO {self.name}")

    def drop_login(self) -> None:
        _execute(self.server.url, f"DROP ROLE IF EXISTS {self.name}")


class Cassandra(Recipe):
    name = "cassandra"
    driver = "cassandra"
    default_port = 9042
    client_variables = ("CQLSH_HOST", "CQLSH_PORT")
    executables = ("java",)
    conda = ("openjdk=17",)
    maven = ("org.apache.cassandra:cassandra-all:5.0.9",)
    ports = ("client", "storage")
    image = "cassandra:5.0.9"
    image_jars = ("/opt/cassandra/lib/*", "/opt/cassandra/lib/jamm-0.4.0.jar")

    def files(self, site: Site) -> dict[str, str]:
        seeds = [{"seeds": f"{LOOPBACK}:{site.ports['storage']}"}]
        settings = {
            "cluster_name": "rig",
            "partitioner": "org.apache.cassandra.dht.Murmur3Partitioner",
            "endpoint_snitch": "SimpleSnitch",
            "num_tokens": 1,
            "seed_provider": [
                {
                    "class_name": "org.apache.cassandra.locator.SimpleSeedProvider",
                    "parameters": seeds,
                }
            ],
            "listen_address": LOOPBACK,
            "storage_port": site.ports["storage"],
            "rpc_address": site.bind,
            "broadcast_rpc_address": LOOPBACK,
            "native_transport_port": site.port,
            # The periodic default acknowledges writes that a kill would lose.
            "commitlog_sync": "batch",
            "auto_snapshot": False,
            "key_cache_size": "0MiB",
            "counter_cache_size": "0MiB",
            "write_request_timeout": "20s",
            "read_request_timeout": "20s",
            "range_request_timeout": "20s",
            "crypto_provider": [{"class_name": "org.apache.cassandra.security.JREProvider"}],
        }
        return {"cassandra.yaml": json.dumps(settings, indent=1), "logback.xml": _LOGGING}

    def command(self, site: Site) -> list[str]:
        return java(
            site,
            # Cassandra measures objects through this agent.
            *(f"-javaagent:{jar}" for jar in site.programs.jars if "/jamm-" in jar),
            *("-XX:+UnlockDiagnosticVMOptions", "-XX:+AllowArchivingWithJavaAgent"),
            *(f"--add-exports={package}=ALL-UNNAMED" for package in _EXPORTED),
            *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED_IN_BASE),
            "--add-opens=jdk.management/com.sun.management.internal=ALL-UNNAMED",
            f"-Dcassandra.config=file://{site.directory}/cassandra.yaml",
            f"-Dcassandra.storagedir={site.data}",
            f"-Dlogback.configurationFile={site.directory}/logback.xml",
            "-Dcassandra-foreground=yes",
            "-Dcassandra.skip_wait_for_gossip_to_settle=0",
            "-Dcassandra.ring_delay_ms=0",
            "-Dcassandra.superuser_setup_delay_ms=0",
            "-Dcassandra.shutdown_announce_in_ms=0",
            # What it would otherwise spend a fifth of its start on measuring.
            "-Dcassandra.memtable.row_overhead_size=180",
            "-Dcassandra.disable_tcactive_openssl=true",
            # A killed server loses nothing by this: its writes are with the kernel.
            "-Dcassandra.skip_sync=true",
            "org.apache.cassandra.service.CassandraDaemon",
        )

    def url(self, site: Site) -> str:
        return f"cassandra://{LOOPBACK}:{site.port}"

    def resolve(self, url: str) -> str:
        return urls.flatten(url, self.default_port, without=("keyspace",))

    def probe(self, url: str) -> tuple[str, str]:
        return "Cassandra", _execute(url, "SELECT release_version FROM system.local")[0]

    def rehearse(self, url: str) -> None:
        _execute(
            url,
            _create("rehearsal"),
            "CREATE TABLE rehearsal.lines (key text PRIMARY KEY)",
            "INSERT INTO rehearsal.lines (key) VALUES ('a')",
            "SELECT * FROM rehearsal.lines",
            "DROP KEYSPACE rehearsal",
        )

    def namespace(self, server: Server, name: str) -> AbstractContextManager[Namespace]:
        return Keyspace(server, name, urls.with_path(server.url, name)).lend()


recipe = Cassandra()
