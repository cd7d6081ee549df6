"""Which image runs a recipe, and the script that it runs there.

An image's own entry point is never used. So all that is asked of one, official or built here, is
a shell, the server on its PATH, and its jars where the recipe says.
"""

import os
import shlex
from collections.abc import Mapping
from typing import Any

from rig.servers.errors import ServerError, Unavailable
from rig.servers.recipe import Programs, Recipe, Site

USER = "65534:65534"
"""Nobody: some servers refuse to run as root, and none needs to."""


def image_variable(name: str) -> str:
    return f"RIG_{name.upper()}_IMAGE"


def built_image(recipe: Recipe) -> str:
    """The name that `docker/build.py` gives to its image."""
    return f"localhost/stream-rig/{recipe.name}:{recipe.pinned_version}"


def choose_image(recipe: Recipe, engine: Any) -> str:
    """Return the user's image, or else one that the engine holds or can pull."""
    chosen = os.environ.get(image_variable(recipe.name))
    published = chosen or recipe.image
    for image in [chosen] if chosen else [recipe.image, built_image(recipe)]:
        if image and _holds(engine, image):
            return image
    problem = "it has no official image"
    if published:
        try:
            engine.api.inspect_distribution(published)
            return published
        except OSError as error:
            problem = f"{published} cannot be pulled ({getattr(error, 'explanation', error)})"
    if chosen:
        # Falling back would qualify a version that the user did not ask for.
        raise ServerError(f"{image_variable(recipe.name)} is set, but {problem}")
    raise Unavailable(f"{problem}: build one with `python docker/build.py {recipe.name}`")


def _holds(engine: Any, image: str) -> bool:
    from docker.errors import APIError

    try:
        engine.images.get(image)
    except APIError:
        return False
    return True


def site_in_container(programs: Programs, ports: Mapping[str, int], password: str) -> Site:
    """The client port is published under its own number, which is the one that Kafka advertises."""
    return Site(programs, "/tmp/rig", ports, password, bind="0.0.0.0")


def start_script(recipe: Recipe, site: Site) -> str:
    """A shell script that initialises the server on its first run, and then becomes it."""
    lines = ["set -e", f"mkdir -p -m 700 {site.data}", f"cd {site.directory}"]
    for name, value in {"HOME": site.directory, **recipe.environment(site)}.items():
        lines.append(f"export {name}={shlex.quote(value)}")
    for name, text in recipe.files(site).items():
        lines.append(f"printf %s {shlex.quote(text)} > {shlex.quote(name)}")
    if setup := recipe.setup(site):
        lines += [f"[ -e initialised ] || {shlex.join(setup)}", "touch initialised"]
    return "\n".join([*lines, f"exec {shlex.join(recipe.command(site))}\n"])
