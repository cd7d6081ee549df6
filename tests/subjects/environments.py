"""Builds each third-party subject apart from the rig, once for each user."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

from rig.servers.cache import CacheEntry

EXAMPLES = Path(__file__).parents[2] / "examples"
PYTHON = (EXAMPLES.parent / ".python-version").read_text().strip()
OLD_PYTHON = "3.11"
"""For the old releases that have a known bug."""


def requirements(example):
    return (EXAMPLES / example / "requirements.txt").read_text().split()


def python_with(*packages, version=PYTHON):
    """Return the interpreter of a virtual environment that holds `packages`."""
    uv = [find_uv_bin(), "--no-python-downloads"]
    find = subprocess.run([*uv, "python", "find", version], capture_output=True, text=True)
    if find.returncode:
        pytest.skip(f"needs Python {version} on the PATH")

    def build(home):
        subprocess.run([*uv, "venv", "--python", find.stdout.strip(), home], check=True)
        install = [*uv, "pip", "install", "--compile-bytecode", "--python", home]
        subprocess.run([*install, *packages], check=True)

    return str(CacheEntry("subject", packages, version).ensure(build) / "bin" / "python")


def activate(monkeypatch, *packages, version=PYTHON):
    """Put a virtual environment that holds `packages` first on the PATH, as a user would."""
    scripts = Path(python_with(*packages, version=version)).parent
    monkeypatch.setenv("PATH", str(scripts), prepend=os.pathsep)


def python_version_of(example):
    """An example names its own Python if its system has no build for the project's."""
    own = EXAMPLES / example / ".python-version"
    return own.read_text().strip() if own.exists() else PYTHON


def activate_example(monkeypatch, example):
    activate(monkeypatch, *requirements(example), version=python_version_of(example))


def build_with_maven(example):
    if not shutil.which("mvn"):
        pytest.skip("needs Maven and JDK 25")
    project = EXAMPLES / example
    subprocess.run(["mvn", "--batch-mode", "--quiet"], cwd=project, check=True)
    return project


def java_for(example):
    """Build an example, and return the command that runs it."""
    project = build_with_maven(example)
    classes = f"{project}/target/classes:{project}/target/dependency/*"
    quick_start = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return ["java", *quick_start, quiet, "-cp", classes, "RunningTotal"]
