"""Install, start, share, pause, restart and stop real servers."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rig.servers.environment import as_argument, subject_environment
    from rig.servers.errors import ServerError, Unavailable
    from rig.servers.pool import Pool, PoolAddress
    from rig.servers.recipe import EmbeddedRecipe, Recipe, Site
    from rig.servers.server import Namespace, Server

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
    "as_argument",
    "subject_environment",
]

_MODULES = ("errors", "server", "recipe", "environment", "pool")


def __getattr__(name: str) -> Any:
    # Lazy, because the pytest plugin imports this package into runs that need no server.
    if name not in __all__:
        raise AttributeError(name)
    modules = (importlib.import_module(f"{__name__}.{module}") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
