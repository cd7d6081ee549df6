"""The oldest versions that pyproject.toml allows are installed, and the rig works with them.

Run it in `docker/private-engine.sh` with `--servers container` to cover testcontainers too.
"""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

pytestmark = pytest.mark.nightly

CHECKOUT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv", "--quiet"]
# Between them, these use every dependency.
SELECTIONS = {
    "contracts": "tests/contract -k acknowledged_records_survive",
    "properties": "tests/contract/test_files.py tests/contract/test_parquet.py -n 2",
    "oracle": "tests/unit/oracle tests/report/test_command.py tests/report/test_progress.py",
    "servers": "tests/servers/test_users_urls.py tests/servers/test_passwords.py",
    "qualify": "tests/qualify/test_correct.py -k no_budget",
    "recovery": "tests/qualification/test_two_phase_sink.py tests/qualify/test_readback.py",
}
UNPACK = """
import asyncio, pathlib, platform, runpy, sys
from rig.servers.install import fetch_conda
from rig.servers.recipe import recipe_for

redis, folder = recipe_for("redis"), pathlib.Path(sys.argv[1])
asyncio.run(fetch_conda(redis.conda, folder / "local"))
subdir = "linux-64" if platform.machine() == "x86_64" else "linux-aarch64"
asyncio.run(runpy.run_path("docker/build.py")["unpack"](redis, subdir, folder))
"""


def run(*command):
    environment = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(command, cwd=CHECKOUT, env=environment, **pipes)
    assert done.returncode == 0, done.stdout[-20_000:]
    return done.stdout


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """The oldest Python too, since old versions have no wheels for new ones."""
    folder = tmp_path_factory.mktemp("oldest")
    run(*UV, "venv", "--python=3.14", "--no-python-downloads", folder)
    python = folder / "bin/python"
    lowest = ["--resolution=lowest-direct", "--only-binary=:all:", "--extra=all"]
    run(*UV, "pip", "install", "--python", python, *lowest, "--requirements=pyproject.toml")
    run(*UV, "pip", "install", "--python", python, "--no-deps", "--editable=.")
    return python


def test_each_bound_is_a_version_that_can_be_installed(python):
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    own, *rest = extras["all"]
    wanted = [*project["dependencies"], *rest]
    wanted += [line for extra in Requirement(own).extras for line in extras[extra]]
    bounds = {
        canonicalize_name(requirement.name): Version(bound.version)
        for requirement in map(Requirement, wanted)
        for bound in requirement.specifier
        if bound.operator == ">="
    }
    listed = json.loads(run(*UV[:-1], "pip", "list", "-q", "--python", python, "--format=json"))
    installed = {package["name"]: Version(package["version"]) for package in listed}
    assert {name: installed[name] for name in bounds} == bounds
    assert len(bounds) == len(wanted)


@pytest.mark.parametrize("selection", SELECTIONS.values(), ids=SELECTIONS)
def test_the_rig_works(python, selection, server_options):
    run(python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *selection.split(), *server_options)


def test_servers_can_be_fetched_for_this_machine_and_for_an_image(python, tmp_path):
    run(python, "-c", UNPACK, tmp_path)
    assert (tmp_path / "local/bin/redis-server").exists()
    assert (tmp_path / "opt/rig/bin/redis-server").exists()
