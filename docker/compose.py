"""Write compose.yaml from the recipes, or wait for its servers and print their URLs."""

import argparse
import os
import re
import sys
import time
from pathlib import Path

from rig.servers.image import USER, built_image, image_variable, site_in_container, start_script
from rig.servers.passwords import redact
from rig.servers.recipe import Programs, Recipe, Site, recipe_for, server_names
from rig.servers.server import url_variable
from rig.servers.urls import LOOPBACK

DEADLINE = 180
HEADER = """\
# Written by `python docker/compose.py write`, from the recipes in rig/servers/recipes.
#
#   export RIG_PASSWORD=...           # eight or more letters and digits
#   python docker/build.py s3         # MinIO has no official image
#   docker compose up --detach
#   eval "$(python docker/compose.py urls)"
services:
"""
CHECK_PASSWORD = """\
case "$RIG_PASSWORD" in *[!A-Za-z0-9]*) echo "RIG_PASSWORD takes letters and digits"; exit 1; esac
"""


def site(recipe: Recipe, password: str) -> Site:
    client = recipe.compose_port or recipe.default_port
    ports = {name: client + number for number, name in enumerate(recipe.ports)}
    return site_in_container(Programs(recipe.executables[0], recipe.image_jars), ports, password)


def service(recipe: Recipe) -> str:
    # The brackets make sure that the script has this between single quotes.
    where = site(recipe, "<password>")
    script = start_script(recipe, where)
    if where.password in script:
        script = CHECK_PASSWORD + script.replace(where.password, "'\"$RIG_PASSWORD\"'")
    lines = "".join(f"        {line}\n" for line in script.replace("$", "$$").splitlines())
    return f"""\
  {recipe.name}:
    image: ${{{image_variable(recipe.name)}:-{recipe.image or built_image(recipe)}}}
    user: "{USER}"
    ports: ["{LOOPBACK}:{where.port}:{where.port}"]
    stop_signal: SIGKILL
    entrypoint: [sh, -c, 'eval "$$RIG_SCRIPT"']
    environment:
      RIG_PASSWORD: ${{RIG_PASSWORD:?choose a password}}
      RIG_SCRIPT: |
{lines}"""


def render() -> str:
    return HEADER + "\n".join(service(recipe_for(name)) for name in server_names())


def ready_url(recipe: Recipe, password: str) -> str:
    """Wait for a server, and finish its start: MongoDB has yet to become a replica set."""
    url = recipe.url(site(recipe, password))
    deadline = time.monotonic() + DEADLINE
    while True:
        try:
            recipe.probe(url)
            recipe.settle(url)
            return url
        except Exception as error:
            if time.monotonic() > deadline:
                sys.exit(redact(f"Waited {DEADLINE} s for {recipe.name}: {error}", [url]))
            time.sleep(0.2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("write", "urls"))
    parser.add_argument("names", nargs="*", metavar="NAME", help="for urls; by default, all")
    arguments = parser.parse_args()
    if arguments.action == "write":
        (Path(__file__).parents[1] / "compose.yaml").write_text(render())
        return
    password = os.environ.get("RIG_PASSWORD", "")
    if not re.fullmatch(r"[A-Za-z0-9]{8,}", password):
        parser.error("set RIG_PASSWORD as for `docker compose up`: 8 or more letters and digits")
    if unknown := set(arguments.names) - set(server_names()):
        parser.error(f"no server is called {min(unknown)}; choose from {', '.join(server_names())}")
    for name in arguments.names or server_names():
        print(f"export {url_variable(name)}='{ready_url(recipe_for(name), password)}'")


if __name__ == "__main__":
    main()
