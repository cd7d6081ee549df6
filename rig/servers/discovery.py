"""Finds each store's modules, so that nothing has to hold a list of stores.

A store's module is either in one of our packages, or named by a third party's entry point in the
group that is called like that package.
"""

import importlib
import pkgutil
from functools import cache
from importlib.metadata import entry_points
from types import ModuleType


@cache
def _modules(package: str) -> dict[str, str]:
    built_in = pkgutil.iter_modules(importlib.import_module(package).__path__)
    return {
        **{entry.name: entry.module for entry in entry_points(group=package)},
        **{m.name: f"{package}.{m.name}" for m in built_in if not m.name.startswith("_")},
    }


def names(package: str) -> list[str]:
    return sorted(_modules(package))


def find(package: str, name: str) -> ModuleType:
    if name not in _modules(package):
        raise LookupError(f"No store is called {name!r}; choose from {', '.join(names(package))}.")
    return importlib.import_module(_modules(package)[name])
