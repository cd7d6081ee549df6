"""Starts, commands and stops a keeper, from any process of a run."""

import json
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import psutil

from rig.servers.cache import scratch_dir
from rig.servers.errors import ServerError, StartFailed
from rig.servers.process import is_running

_ORDER_DEADLINE = 900.0
_STOP_DEADLINE = 150.0


class RemoteKeeper:
    """The keeper that a file in a pool's directory points to, if there is one."""

    def __init__(self, pool: Path, name: str) -> None:
        self.name, self.pool = name, pool
        self._pointer = pool / f"{name}.json"

    @classmethod
    def all_in(cls, pool: Path) -> list[RemoteKeeper]:
        return [cls(pool, pointer.stem) for pointer in sorted(pool.glob("*.json"))]

    @property
    def way(self) -> str | None:
        """How the server runs, or None if no keeper is running."""
        return self._details()["way"] if self._process() else None

    @property
    def container_failure(self) -> str | None:
        """Why the server is a process, if a container was tried first."""
        failure: str | None = self._details().get("container_failure")
        return failure

    def spawn(self, way: str, owner_pid: int, container_failure: str | None = None) -> None:
        """Start the keeper, which lives as long as its owner or, if that is 0, until `stop`."""
        with socket.socket(socket.AF_UNIX) as listener, ExitStack() as unless_started:
            unless_started.callback(shutil.rmtree, home := scratch_dir("keeper"))
            address = str(home / "socket")
            # Listening already, so that orders queue while the keeper starts.
            listener.bind(address)
            listener.listen()
            arguments = [self.name, way, listener.fileno(), self.pool, owner_pid]
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "rig.servers.keeper", *map(str, arguments)],
                pass_fds=[listener.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            unless_started.pop_all()
        # It is known by its command line, which is blank until the kernel has finished the exec.
        with suppress(psutil.NoSuchProcess):
            while process.poll() is None and not psutil.Process(process.pid).cmdline():
                time.sleep(0.001)
        draft = self._pointer.with_suffix(".draft")
        details = {"pid": process.pid, "socket": address, "way": way}
        draft.write_text(json.dumps({**details, "container_failure": container_failure}))
        draft.replace(self._pointer)
        threading.Thread(target=process.wait, daemon=True).start()

    def order(self, order: str) -> dict[str, Any]:
        """Have an order carried out, and return a description of the server."""
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(_ORDER_DEADLINE)
                connection.connect(self._details()["socket"])
                connection.sendall(f"{order}\n".encode())
                with connection.makefile() as stream:
                    reply: dict[str, Any] = json.loads(stream.readline())
        except (OSError, ValueError) as error:
            raise ServerError(f"The keeper of {self.name} ignored {order!r}: {error}") from error
        if "error" in reply:
            raise (ServerError if reply.get("started", True) else StartFailed)(reply["error"])
        return reply

    def stop(self) -> None:
        """Return once the server and its data are gone."""
        if process := self._process():
            with suppress(psutil.NoSuchProcess):
                process.terminate()
            deadline = time.monotonic() + _STOP_DEADLINE
            while is_running(process):
                if time.monotonic() > deadline:
                    raise ServerError(f"The keeper of {self.name}, {process.pid}, will not stop.")
                time.sleep(0.005)
            shutil.rmtree(Path(self._details()["socket"]).parent, ignore_errors=True)
        self._pointer.unlink(missing_ok=True)

    def _details(self) -> Any:
        return json.loads(self._pointer.read_text())

    def _process(self) -> psutil.Process | None:
        with suppress(FileNotFoundError, psutil.Error):
            process = psutil.Process(self._details()["pid"])
            # After a reboot the id may be a stranger's.
            if {"rig.servers.keeper", self.name, str(self.pool)} <= {*process.cmdline()}:
                return process
        return None
