"""The README's commands, for a user who is not root, has no cache, and has spaces in their home."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from rig.servers.install import fetch_conda

pytestmark = pytest.mark.nightly

CHECKOUT = Path(__file__).parents[1]
VERSION = (CHECKOUT / ".python-version").read_text().strip()
NOBODY = 65534
ONE_CHECK_OF_EACH_SINK = "acknowledged_records_survive"


@pytest.fixture
def machine():
    """Not under tmp_path, which only its owner can enter."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


def test_the_suites_and_the_demo_run(machine):
    asyncio.run(fetch_conda([f"python={VERSION}"], machine / "python"))
    home = machine / "home of Zoë"
    clone = home / "stream rig"
    subprocess.run(["git", "clone", "--quiet", CHECKOUT, clone], check=True)
    (home / "tmp").mkdir()
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    if user:
        for path in (home, *home.rglob("*")):
            shutil.chown(path, NOBODY, NOBODY)
    ours = ("RIG_", "XDG_", "PYTEST_", "PYTHON")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    environment |= {"HOME": str(home), "TMPDIR": str(home / "tmp"), "PATH": os.defpath}
    environment["PYTHON"] = str(machine / "python/bin/python")

    def run(*command):
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(command, cwd=clone, env=environment, **output, **user)

    live = ["--servers", "process"]
    suites = run("./run-all-live.sh", *live, "--require-live", "-k", ONE_CHECK_OF_EACH_SINK)
    assert suites.returncode == 0, suites.stdout
    assert suites.stdout.count("(process)") == 7
    assert run(".venv/bin/python", "--version").stdout.startswith(f"Python {VERSION}.")

    qualify = [".venv/bin/rig", "qualify", *live, "--workload", "copy", "--to", "postgres"]
    demo = run(*qualify, "--", ".venv/bin/python", "examples/consumer/wrong.py")
    assert demo.returncode == 1, demo.stdout
    assert "kill-after:postgres.COMMIT" in demo.stdout

    commands = [" ".join(p.info["cmdline"] or []) for p in psutil.process_iter(["cmdline"])]
    assert [command for command in commands if str(machine) in command] == []
    assert list((home / "tmp").glob("rig-*")) == []
