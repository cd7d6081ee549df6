"""Build server images from the pinned packages that `rig servers install` uses.

MinIO has no official image, so this is the only way to get one. The others are for use without a
registry, and the rig takes them when the engine does not hold the official ones.
"""

import argparse
import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import rattler

from rig.servers.cache import cache_dir
from rig.servers.container import connect_engine
from rig.servers.errors import ServerError, Unavailable
from rig.servers.image import built_image
from rig.servers.install import install, locate
from rig.servers.recipe import Recipe, recipe_for, server_names

PLATFORMS = {"amd64": "linux-64", "arm64": "linux-aarch64"}
# The least that the base image and its engine must offer, whatever this machine has.
SYSTEM = {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"}


async def unpack(recipe: Recipe, platform: str, context: Path) -> None:
    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in SYSTEM.items()
    ]
    downloads = cache_dir() / "downloads"
    packages = await rattler.solve(
        ["conda-forge"],
        recipe.conda,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        platforms=[platform, "noarch"],
        virtual_packages=system,
    )
    await rattler.install(
        packages,
        context / "opt/rig",
        downloads / "packages",
        platform=rattler.Subdir(platform),
        alternative_target_prefix="/opt/rig",
        show_progress=False,
    )


def build(recipe: Recipe, platform: str, base: str | None) -> None:
    cache_dir().mkdir(parents=True, exist_ok=True)
    # Beside the packages, so that they are linked rather than copied.
    with tempfile.TemporaryDirectory(dir=cache_dir()) as directory:
        context = Path(directory)
        shutil.copy(Path(__file__).with_name("Dockerfile"), context)
        asyncio.run(unpack(recipe, platform, context))
        if recipe.maven:
            install(recipe)
            library = context / Path(recipe.image_jars[0]).parent.relative_to("/")
            library.mkdir(parents=True)
            for jar in locate(recipe).jars:
                shutil.copy(jar, library)
        options = ["--build-arg", f"BASE={base}"] if base else []
        command = ["docker", "build", "--quiet", "--tag", built_image(recipe), *options, context]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default, every server")
    parser.add_argument("--base", metavar="IMAGE", help="any Linux image with glibc and a shell")
    arguments = parser.parse_args()
    os.umask(0o022)  # The servers do not run as the files' owner.
    try:
        platform = PLATFORMS[connect_engine().version()["Arch"]]
        for recipe in [recipe_for(name) for name in arguments.names or server_names()]:
            build(recipe, platform, arguments.base)
            print(built_image(recipe), flush=True)
    except (LookupError, ServerError, Unavailable, subprocess.CalledProcessError) as error:
        sys.exit(f"No image was built: {error}")


if __name__ == "__main__":
    main()
