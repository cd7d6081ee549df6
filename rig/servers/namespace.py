"""One test's own corner of a shared server."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rig.servers import urls

if TYPE_CHECKING:
    from rig.servers.server import Server


class Namespace:
    """A database, keyspace, bucket or topic prefix that starts empty and is removed afterwards."""

    visibility_lag = 0.0
    """The most seconds that readers may take to see what the server has acknowledged."""

    def __init__(
        self, server: "Server", name: str, url: str, options: Mapping[str, Any] | None = None
    ) -> None:
        self.server = server
        self.name = name
        self.direct_url = url
        """For readers, and for anything else that faults must not touch."""
        self.url = url
        """For the connector under test. A fixture's passes through `proxy`."""
        self.options = dict(options or {})
        """What the driver needs besides the URL."""
        self.proxy: Any = None
        self.host, self.port = urls.address(url, server.recipe.default_port)

    def url_via(self, port: int) -> str:
        """The URL for a client that connects through a local port."""
        return urls.with_loopback_port(self.direct_url, port)

    def leftovers(self) -> list[str]:
        """Describe the unfinished transactions and uploads here."""
        return []

    def __repr__(self) -> str:
        return f"<{self.server.name} namespace {self.name}>"
