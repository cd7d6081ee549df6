"""Faults aimed at whole processes and servers. Each is journalled only once it is proven."""

import os
import signal
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Protocol

import psutil

from rig.faults.journal import Journal
from rig.waiting import wait_for

if TYPE_CHECKING:
    from rig.servers import Namespace

_SIGNAL_SECONDS = 30
_UNANSWERED_SECONDS = 0.5


class FaultNotProven(Exception):
    """A fault was attempted, and there is no sign that it took effect."""


class Child(Protocol):
    """The part of `subprocess.Popen` that a `Process` needs."""

    pid: int

    def poll(self) -> int | None: ...

    def wait(self) -> int: ...


class Process[ChildType: Child]:
    """A child process that faults can be aimed at."""

    def __init__(self, name: str, popen: ChildType, journal: Journal | None = None) -> None:
        self.name = name
        self.popen = popen
        self.pid = popen.pid
        self._journal = journal

    @property
    def exit_code(self) -> int | None:
        return self.popen.poll()

    @property
    def frozen(self) -> bool:
        return self.exit_code is None and psutil.Process(self.pid).status() == psutil.STATUS_STOPPED

    def send(self, number: signal.Signals) -> None:
        if self.exit_code is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def reap(self) -> int:
        """Make sure that it has ended, and return its exit code."""
        self.send(signal.SIGKILL)
        return self.popen.wait()

    def kill(self) -> None:
        """Raises FaultNotProven unless it is the SIGKILL that ends it."""
        self._require_alive(signal.SIGKILL)
        if self.reap() != -signal.SIGKILL:
            raise FaultNotProven(f"{self.name} ended by itself, with code {self.exit_code}.")
        self._record("killed")

    def freeze(self) -> None:
        self._require_alive(signal.SIGSTOP)
        self.send(signal.SIGSTOP)
        wait_for(lambda: self.frozen or self.exit_code is not None, "a freeze", _SIGNAL_SECONDS)
        self._require_alive(signal.SIGSTOP)
        self._record("frozen")

    def thaw(self) -> None:
        if not self.frozen:
            raise FaultNotProven(f"{self.name} cannot thaw, as it is not frozen.")
        # First, so that whatever the process then does comes later in the journal.
        self._record("thawed")
        self.send(signal.SIGCONT)

    def _require_alive(self, number: signal.Signals) -> None:
        if self.exit_code is not None:
            raise FaultNotProven(
                f"{self.name} ended with code {self.exit_code}, before {number!r}."
            )

    def _record(self, kind: str) -> None:
        _record(self._journal, kind, process=self.name, process_id=self.pid)


def signal_group(group: int, number: signal.Signals) -> None:
    # macOS refuses a group that holds only the dead.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _record(journal: Journal | None, kind: str, **fields: object) -> None:
    if journal:
        journal.record(kind, **fields)


@contextmanager
def server_paused(namespace: Namespace, journal: Journal | None = None) -> Iterator[None]:
    """Freeze a server for the block. The proof is a query that it leaves unanswered."""
    server = namespace.server
    server.pause()
    with ThreadPoolExecutor(1) as background:
        try:
            _record(journal, "server_paused", server=server.name)
            query = background.submit(server.recipe.probe, server.url)
            wait([query], _UNANSWERED_SECONDS)
            yield
            if query.done() and not query.exception():
                raise FaultNotProven(f"{server.name} answered a query while it was paused.")
        finally:
            _record(journal, "server_resumed", server=server.name)
            server.resume()


def restart_server(namespace: Namespace, journal: Journal | None = None) -> None:
    """SIGKILL a server and bring it back. The proof is that its port was closed in between."""
    server = namespace.server
    server.kill()
    try:
        socket.create_connection((namespace.host, namespace.port), _SIGNAL_SECONDS).close()
    except ConnectionError:
        _record(journal, "server_killed", server=server.name)
    else:
        raise FaultNotProven(f"{server.name} accepted a connection after it was killed.")
    finally:
        server.restart()
    _record(journal, "server_restarted", server=server.name)
