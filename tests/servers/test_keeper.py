import subprocess
import sys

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
