import os
import secrets
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
import psutil
import pytest

from rig.plugin.fixtures import ServerFixtures
from rig.qualify.record.result import Result
from rig.servers.pool import warm_dir
from rig.waiting import wait_for
from tests.qualify.support import QUICK


@pytest.fixture(autouse=True)
def _this_python(monkeypatch):
    """A rig.toml says `python`, as a user's does."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.fixture
def quickly(qualify):
    return partial(qualify, **QUICK)


class Rig:
    """The real command, in a process of its own."""

    def __init__(self, directory, environment):
        self.directory, self.folder = directory, directory / "a run"
        self._token = secrets.token_hex(8)
        self.environment = {**os.environ, **environment, "STARTED_BY_TEST": self._token}
        self.process = None

    def start(self, *arguments):
        command = [sys.executable, "-m", "rig", *map(str, arguments)]
        with (self.directory / "printed").open("wb") as printed:
            self.process = subprocess.Popen(
                command, env=self.environment, cwd=self.directory, stdout=printed, stderr=printed
            )

    def qualify(self, options, command):
        files = ["--folder", self.folder, "--json", "result.json", "--junit", "junit.xml"]
        self.start("qualify", "--settle", "0.5", *files, *options.split(), "--", *command)

    def wait(self):
        return self.process.wait(600)

    def await_phase(self, name):
        def begun():
            histories = self.folder.glob("**/history.jsonl")
            return any(f'"name":"{name}' in history.read_text() for history in histories)

        wait_for(lambda: begun() or self.process.poll() is not None, name, 600)
        assert self.process.poll() is None, self.printed

    @property
    def printed(self):
        return (self.directory / "printed").read_text()

    @property
    def result(self):
        return msgspec.json.decode((self.directory / "result.json").read_bytes(), type=Result)

    def processes(self, where=lambda process: True):
        """All that it has started and that is still running, other than servers.

        Any of them may end at any moment, so ask about them in `where`, not afterwards.
        """
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("STARTED_BY_TEST") == self._token and where(process):
                    found.append(process)
        return found


@pytest.fixture
def start_rig(request, tmp_path):
    """Takes the stores that it will need, which it shares with the other tests."""
    servers = request.config.pluginmanager.getplugin(ServerFixtures.NAME)
    rigs = []

    def start_rig(*stores, shared=True):
        for store in ("kafka", *stores):
            if not servers.use(store, request.node).controllable and not shared:
                pytest.skip("needs servers that the rig starts")
        warm = warm_dir() if warm_dir().exists() else servers.pool.directory
        rigs.append(Rig(tmp_path, {"RIG_WARM_DIR": str(warm if shared else tmp_path / "none")}))
        return rigs[-1]

    yield start_rig
    for rig in rigs:
        if rig.process:
            rig.process.kill()
            rig.process.wait()
        wait_for(lambda: not rig.processes(), "its processes to end", 120)  # noqa: B023
