"""The same program on the JVM and in static Go, which makes its calls without the C library."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from rig.waiting import wait_for
from tests.disk.support import contents, sites

pytestmark = pytest.mark.nightly
PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture(scope="module", params=["javac", "go"])
def command(request, tmp_path_factory):
    if not shutil.which(request.param):
        pytest.skip(f"needs {request.param}")
    built = tmp_path_factory.mktemp("built")
    if request.param == "javac":
        subprocess.run(["javac", "-d", built, PROGRAMS / "Save.java"], check=True)
        return ["java", "-cp", built, "Save"]
    static = os.environ | {"CGO_ENABLED": "0"}
    subprocess.run(["go", "build", "-o", built, PROGRAMS / "save.go"], check=True, env=static)
    return [built / "save"]


def test_its_sites_are_steady_and_it_can_be_frozen(disk, state, command):
    with disk.popen(command, cwd=state, stdin=subprocess.PIPE) as process:
        wait_for(lambda: disk.counts.get("disk.rename") == 3, "the last rename", 60)
        process.send_signal(signal.SIGSTOP)
        wait_for(lambda: process.frozen, "the freeze", 30)
        process.send_signal(signal.SIGCONT)
    assert process.returncode == 0
    save = ["open/state/*", "write/state/*", "sync/state/*", "rename/state/offsets"]
    assert sites(disk) == [f"disk.{site}" for site in save] * 3
    assert len(disk.elsewhere) == len(disk.temporary) == 1
    assert disk.blind_spots == []


@pytest.mark.parametrize(
    ("name", "action", "code", "left"),
    [
        ("disk.rename", "kill-before", -signal.SIGKILL, "offset 2"),
        ("disk.rename", "kill-after", -signal.SIGKILL, "offset 3"),
        ("disk.sync", "error", 1, "offset 2"),
        ("disk.write", "short-write", 0, "offset 3"),
    ],
)
def test_faults_reach_it(disk, state, command, name, action, code, left):
    fault = disk.arm(name, action, nth=3, kill=lambda: None)
    assert disk.popen(command, cwd=state, stdin=subprocess.DEVNULL).wait(60) == code
    assert fault.fired
    assert contents(state)["offsets"] == left
