"""Install, start, share, pause, restart and stop real servers."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rig.servers.namespace import Namespace
    from rig.servers.pool import Pool, PoolAddress
    from rig.servers.recipe import EmbeddedRecipe, Recipe, ServerError, Site, Unavailable
    from rig.servers.server import Server

__all__ = [
    "EmbeddedRecipe",
    "Namespace",
    "Pool",
    "PoolAddress",
    "Recipe",
    "Server",
    "ServerError",
    "Site",
    "Unavailable",
]

_MODULES = {"Namespace": "namespace", "Pool": "pool", "PoolAddress": "pool", "Server": "server"}


def __getattr__(name: str) -> Any:
    # Lazy, because the pytest plugin imports this package into runs that need no server.
    if name not in __all__:
        raise AttributeError(name)
    module = _MODULES.get(name, "recipe")
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
