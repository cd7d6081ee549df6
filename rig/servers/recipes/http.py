"""An HTTP API that keeps what is posted to it. A namespace is one endpoint, on its own port."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import TYPE_CHECKING

from rig.servers.recipe import EmbeddedRecipe
from rig.servers.server import Namespace, Server
from rig.servers.urls import LOOPBACK

if TYPE_CHECKING:
    from rig.servers.recipes._http_api import Api


class HttpNamespace(Namespace):
    def __init__(self, server: Server, name: str, api: Api) -> None:
        super().__init__(server, name, f"http://{LOOPBACK}:{api.port}")
        self.api = api


class Http(EmbeddedRecipe):
    name = "http"
    driver = "h11"
    can_crash = False

    def probe(self, url: str) -> tuple[str, str]:
        return "An endpoint on h11", version("h11")

    @contextmanager
    def namespace(self, server: Server, name: str) -> Iterator[Namespace]:
        from rig.servers.recipes._http_api import Api

        with Api() as api:
            yield HttpNamespace(server, name, api)


recipe = Http()
