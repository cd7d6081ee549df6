"""A watched folder goes however its process ends."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil

from rig.servers.scratch import watched_scratch
from rig.waiting import wait_for

HOLD_A_FOLDER = """
from rig.servers.scratch import watched_scratch

with watched_scratch("test") as folder:
    (folder / "rows").write_text("{}")
    print(folder, flush=True)
    input()
"""


def test_it_goes_with_the_block_and_so_does_its_watcher():
    before = {*psutil.Process().children()}
    with watched_scratch("test") as folder:
        (folder / "rows").write_text("{}")
        [watcher] = {*psutil.Process().children()} - before
    assert not folder.exists()
    assert not watcher.is_running()


def test_it_goes_when_its_whole_process_group_is_killed(tmp_path):
    (parent := tmp_path / "a 'name'").mkdir()
    with subprocess.Popen(
        [sys.executable, "-c", HOLD_A_FOLDER],
        env={**os.environ, "TMPDIR": str(parent)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        folder = Path(process.stdout.readline().strip())
        assert list(parent.glob("*/rows")) == [folder / "rows"]
        os.killpg(process.pid, signal.SIGKILL)
    wait_for(lambda: not any(parent.iterdir()), "the folder to go", 30)
