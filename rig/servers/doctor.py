"""`rig doctor`: say how each server would be had, and how to get the rest."""

import argparse

from rig.servers.cache import cache_dir
from rig.servers.errors import ServerError, Unavailable
from rig.servers.install import locate
from rig.servers.pool import WAYS, Pool, warm_dir
from rig.servers.recipe import recipe_for, store_names
from rig.servers.remote import RemoteKeeper


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--servers", choices=WAYS, help="consider only this way")


def run(arguments: argparse.Namespace) -> int:
    """Fail only for a server that is broken, not for one that is absent."""
    status = 0
    print(f"{'cache':10} {cache_dir()}")
    with Pool(arguments.servers) as pool:
        for name in store_names():
            try:
                print(f"{name:10} available: {_describe(pool, name)}")
            except Unavailable as error:
                print(f"{name:10} missing: {error}")
            except ServerError as error:
                print(f"{name:10} broken: {error}")
                status = 1
    return status


def _describe(pool: Pool, name: str) -> str:
    way = pool.choose(name)
    if way == "url" or RemoteKeeper(warm_dir(), name).way == way:
        return f"{pool.server(name)}, running"
    programs = locate(recipe_for(name))
    return f"as a process, from {programs.main}" if way == "process" and programs else f"as a {way}"
