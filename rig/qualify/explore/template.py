"""The process from which each trial is forked, so that the drivers are imported only once.

The run cannot fork trials itself, because it may have threads. The template also outlives a run
that is killed, and ends whatever a killed trial has left running.
"""

import gc
import importlib
import os
import pickle
import shutil
import signal
import socket
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from rig.faults import marks
from rig.qualify.explore.lane import CANCEL_SECONDS, Common, Lane

_REAP_SECONDS = 0.2


def main(descriptor: str) -> None:
    line = socket.socket(fileno=int(descriptor))
    control = Connection(os.dup(line.fileno()))
    root = Path(tempfile.mkdtemp(prefix="rig-state-"))
    trials: dict[int, Path] = {}
    common = None
    try:
        with suppress(EOFError, ConnectionError):
            while True:
                while not control.poll(_REAP_SECONDS):
                    _reap(trials, os.WNOHANG)
                match control.recv():
                    case ("import", path, modules):
                        _import(path, modules)
                    case ("share", pickled):
                        common = pickle.loads(pickled)
                        gc.freeze()  # Or each trial would copy every page that a collection visits.
                    case ("start", number, order):
                        _, [channel], _, _ = socket.recv_fds(line, 1, 1)
                        (scratch := root / str(number)).mkdir()
                        if not (pid := os.fork()):
                            line.close()
                            control.close()
                            _be_a_trial(common, number, order, scratch, channel)
                        os.close(channel)
                        trials[pid] = scratch
    finally:
        control.close()
        line.close()
        deadline = time.monotonic() + CANCEL_SECONDS
        while trials and time.monotonic() < deadline:
            time.sleep(0.01)
            _reap(trials, os.WNOHANG)
        for pid in trials:
            os.kill(pid, signal.SIGKILL)
        _reap(trials, 0)
        shutil.rmtree(root, ignore_errors=True)


def _import(path: list[str], modules: list[str]) -> None:
    sys.path[:] = path
    for name in modules:
        with suppress(ImportError):  # It is only a head start, and a store may lack such a module.
            importlib.import_module(name)


def _be_a_trial(common: Common | None, number: int, order: Any, scratch: Path, fd: int) -> None:
    try:
        assert common
        os.set_inheritable(fd, False)
        Lane(common, number, order, scratch, Connection(fd)).work()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)  # A driver's threads may still be waiting for a server.


def _reap(trials: dict[int, Path], options: int) -> None:
    while trials and (pid := os.waitpid(-1, options)[0]):
        if scratch := trials.pop(pid, None):
            marks.kill_leftovers(scratch)
            shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
    os._exit(0)
