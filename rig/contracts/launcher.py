"""Runs each connector instance in a process of its own, so that it can really be killed."""

import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import cloudpickle
import psutil

from rig.connector.tracing import Line

_BOOT = "import sys; from rig.connector.child import main; main(sys.argv[1])"


class ConnectorFailed(Exception):
    """A connector raised or died. A check may allow that, since it is loud."""

    def __init__(self, summary: str, traceback: str = "") -> None:
        super().__init__(summary)
        self.traceback = traceback


class Launcher:
    """Owns the template process of `rig.connector.child`."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._template = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._control = Connection(os.dup(self._socket.fileno()))
        self._announced: set[str] = set()
        self.imported: list[str] = []
        """What children have had to import for themselves, and the next one should not."""

    def launch(
        self, create: Callable[[], object], traced: bool = False, kill_at: Line | None = None
    ) -> Instance:
        order = {
            "create": _pickled(create),
            "traced": traced,
            "kill_at": kill_at,
            "directory": Path.cwd(),
            "environment": dict(os.environ),
            "path": sys.path,
            "modules": self._new_modules(),
            "imported": self.imported,
        }
        ours, theirs = socket.socketpair()
        with theirs:
            self._control.send(order)
            socket.send_fds(self._socket, [b"."], [theirs.fileno(), 1, 2])
        self.imported = []
        return Instance(self, self._control.recv(), Connection(ours.detach()))

    def reap(self, pid: int) -> int:
        self._control.send({"reap": pid})
        return int(self._control.recv())

    def close(self) -> None:
        self._control.close()
        self._socket.close()
        self._template.wait()

    def _new_modules(self) -> dict[str, tuple[str | None, list[str] | None]]:
        new = {}
        for name in sys.modules.keys() - self._announced:
            self._announced.add(name)
            fields = getattr(sys.modules.get(name), "__dict__", {})
            locations = fields.get("__path__")
            if fields.get("__file__") or locations is not None:
                new[name] = fields.get("__file__"), locations if type(locations) is list else None
        return new


class Instance:
    """One connector, in its process."""

    def __init__(self, launcher: Launcher, pid: int, channel: Connection) -> None:
        self._launcher, self.pid, self._channel = launcher, pid, channel
        self.status: int | None = None
        """How the process ended, once it has been reaped."""
        self.died = False
        """Whether it ended in the middle of a call."""
        self.lines: list[Line] = []

    def send(self, method: str, *arguments: object) -> None:
        with suppress(OSError):  # `receive` reports the death.
            self._channel.send_bytes(cloudpickle.dumps((method, arguments)))

    def answered(self, within: float) -> bool:
        return self.status is not None or self._channel.poll(within)

    def receive(self, method: str) -> Any:
        try:
            reply = self._channel.recv()
        except EOFError, OSError:
            self.died = True
            self.kill()
            how = "was killed" if self.status == -signal.SIGKILL else f"ended ({self.status})"
            raise ConnectorFailed(f"the process {how} in {method}()") from None
        self.lines += reply["lines"]
        self._launcher.imported += reply.get("imported", [])
        if "error" in reply:
            raise ConnectorFailed(f"{method}() raised {reply['error']}", reply["traceback"])
        return pickle.loads(reply["value"])

    def signal(self, number: signal.Signals) -> None:
        """Safe from any thread. The id cannot be reused until `kill` has reaped it."""
        if self.status is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def kill(self) -> None:
        if self.status is None:
            self.signal(signal.SIGKILL)
            self.status = -signal.SIGKILL  # From here on, no other thread signals it.
            self.status = self._launcher.reap(self.pid)
            self._channel.close()

    def peers(self) -> set[int]:
        """The TCP ports that the process is connected to."""
        with suppress(psutil.Error):
            return {s.raddr[1] for s in psutil.Process(self.pid).net_connections("tcp") if s.raddr}
        return set()


def _pickled(create: Callable[[], object]) -> bytes:
    if not callable(create):
        raise TypeError(
            f"`create` must make a connector, but it is a {type(create).__name__}: "
            "pass something like partial(MySink, postgres.url)."
        )
    try:
        return bytes(cloudpickle.dumps(create))
    except Exception as error:
        raise TypeError(
            f"`create` runs in a child process, but cannot be pickled ({error}). Give it plain "
            "values, as in partial(MySink, postgres.url), and not a fixture or a connection."
        ) from None
