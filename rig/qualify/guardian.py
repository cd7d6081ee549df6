"""Finds all that a pipeline has started, and ends it even if the rig is killed outright.

As a program it reads the ids of process groups from the rig, and acts when that pipe closes.
It imports nothing of the rig, so that it starts at once.
"""

import os
import shutil
import signal
import sys
from contextlib import suppress

import psutil

MARK = "RIG_LAUNCH"
"""Every descendant inherits this variable, even one that leaves the process group."""


def marked(prefix: str, since: float) -> list[psutil.Process]:
    """The live processes whose mark starts with `prefix`. None is older than `since`."""
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            young = process.create_time() >= since - 1
            if young and process.environ().get(MARK, "").startswith(prefix):
                found.append(process)
    return found


def signal_group(group: int, number: signal.Signals) -> None:
    # macOS refuses a group that holds only the dead.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def kill_marked(prefix: str, since: float) -> None:
    while processes := marked(prefix, since):  # One of them may fork as the rest are killed.
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def main(prefix: str, scratch: str) -> None:
    groups: set[int] = set()
    for line in sys.stdin:
        groups ^= {int(line)}  # An id comes once when its group starts, and again when it has gone.
    for group in groups:
        signal_group(group, signal.SIGKILL)
    kill_marked(prefix, psutil.Process().create_time())
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
