import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from rig.servers.remote import RemoteKeeper

SCRIPT = """
import signal, socket, sys
from contextlib import suppress
from rig.servers import keeper

def stubborn_host(recipe, cleanup):
    cleanup.callback(print, "cleaned up", flush=True)
    with suppress(SystemExit):
        signal.raise_signal(signal.SIGTERM)
    signal.pause()

keeper.HOSTS["stubborn"] = "__main__:stubborn_host"
listener = socket.socket(socket.AF_UNIX)
listener.bind("own/socket")
keeper.main("redis", "stubborn", str(listener.detach()), "pool", "0")
"""


def test_keeper_stops_even_if_a_library_swallows_its_exit(tmp_path):
    (tmp_path / "own").mkdir()
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, timeout=60)
    assert output == b"cleaned up\n"


def test_keeper_is_found_even_if_its_exec_was_slow(tmp_path, monkeypatch):
    """Or the next process to look would start a second server."""
    cmdline, blanks = psutil.Process.cmdline, [[], [], []]
    monkeypatch.setattr(psutil.Process, "cmdline", lambda p: blanks.pop() if blanks else cmdline(p))
    keeper = RemoteKeeper(tmp_path, "redis")
    keeper.spawn("process", os.getpid())
    try:
        assert keeper.way == "process"
    finally:
        keeper.stop()


def test_interrupted_start_leaves_no_folder(tmp_path, monkeypatch):
    def interrupted(*arguments, pass_fds, **options):
        with socket.socket(fileno=os.dup(pass_fds[0])) as listener:
            raise KeyboardInterrupt(listener.getsockname())

    monkeypatch.setattr(subprocess, "Popen", interrupted)
    with pytest.raises(KeyboardInterrupt) as raised:
        RemoteKeeper(tmp_path, "redis").spawn("process", os.getpid())
    assert not Path(str(raised.value)).parent.exists()
