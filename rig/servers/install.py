"""Fills the per-user cache with server programs, and finds them again."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from rig.servers.cache import CacheEntry, cache_dir
from rig.servers.errors import ServerError
from rig.servers.recipe import Programs, Recipe

_MAVEN = ("maven=3.9", "openjdk=17")
"""The newest Maven of conda-forge, on the Java that Cassandra needs and Kafka shares."""
_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"


def install(recipe: Recipe) -> None:
    """Fetch the pinned programs of one server, unless the cache has them."""
    if recipe.maven:
        _jars(recipe).ensure(lambda target: _fetch_jars(recipe.maven, target))
    if recipe.conda:
        _ensure_prefix(recipe.conda, recipe.refuses_root)


def locate(recipe: Recipe) -> Programs | None:
    """Find a server's programs in the cache or, failing that, on the PATH."""
    jars = _jars(recipe)
    if recipe.maven and not jars.complete:
        return None
    prefix = _prefix(recipe.conda, recipe.refuses_root)
    for name in recipe.executables:
        cached = prefix.complete and shutil.which(name, path=prefix.path / "bin")
        if found := cached or shutil.which(name):
            # A program's helpers lie beside it, and not beside a link to it.
            real = Path(found).resolve()
            return Programs(
                # But Debian's redis-server links to a program that acts by the name it is called.
                main=str(real) if real.name in recipe.executables else found,
                jars=tuple(sorted(map(str, jars.path.glob("*.jar")))),
            )
    return None


def _jars(recipe: Recipe) -> CacheEntry:
    return CacheEntry(f"{recipe.name}-jars", recipe.maven)


def _prefix(specs: Sequence[str], unprivileged: bool) -> CacheEntry:
    label = specs[0].partition("=")[0] if specs else "none"
    return CacheEntry(label, specs, unprivileged=unprivileged)


def _ensure_prefix(specs: Sequence[str], unprivileged: bool = False) -> Path:
    entry = _prefix(specs, unprivileged)
    return entry.ensure(lambda target: asyncio.run(fetch_conda(specs, target)))


async def fetch_conda(specs: Sequence[str], target: Path) -> None:
    import rattler

    downloads = cache_dir() / "downloads"
    try:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, target_prefix=target, cache_dir=downloads / "packages", show_progress=False
        )
    except Exception as error:  # Rattler's errors share no base class.
        raise ServerError(f"conda-forge did not supply {', '.join(specs)}: {error}") from error


def _fetch_jars(artifacts: Sequence[str], target: Path) -> None:
    environment = dict(os.environ)
    # The user's own Maven comes first, since its Java knows their certificates.
    if not (maven := shutil.which("mvn")):
        prefix = _ensure_prefix(_MAVEN)
        maven = str(prefix / "bin" / "mvn")
        environment["JAVA_HOME"] = str(prefix / "lib" / "jvm")
    dependencies = "".join(
        "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
        "</dependency>".format(*artifact.split(":"))
        for artifact in artifacts
    )
    with tempfile.TemporaryDirectory() as project:
        Path(project, "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>rig</groupId>"
            "<artifactId>server</artifactId><version>1</version>"
            f"<dependencies>{dependencies}</dependencies></project>"
        )
        options = [
            f"-DoutputDirectory={target}",
            "-DincludeScope=runtime",
            f"-Dmaven.repo.local={cache_dir() / 'downloads' / target.name}",
        ]
        result = subprocess.run(
            [maven, "--batch-mode", "--quiet", "--strict-checksums", _COPY_DEPENDENCIES, *options],
            cwd=project,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
    if result.returncode:
        raise ServerError(f"Maven did not supply {', '.join(artifacts)}:\n{result.stdout[-3000:]}")
