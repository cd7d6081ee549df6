"""Faults aimed at whole processes and servers. Each is journalled only once it is proven."""

import signal
import socket
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TYPE_CHECKING

import psutil

from rig.faults.journal import Journal, wait_for

if TYPE_CHECKING:
    from rig.servers import Namespace

_SIGNAL_SECONDS = 30
_UNANSWERED_SECONDS = 0.5


class FaultNotProven(Exception):
    """A fault was attempted, and there is no sign that it took effect."""


class Process:
    """A child process that faults can be aimed at."""

    def __init__(self, name: str, popen: "subprocess.Popen[bytes]", journal: Journal) -> None:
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

    def kill(self) -> None:
        self._send(signal.SIGKILL)
        if self.popen.wait(_SIGNAL_SECONDS) != -signal.SIGKILL:
            raise FaultNotProven(f"{self.name} ended by itself, with code {self.exit_code}.")
        self._record("killed")

    def freeze(self) -> None:
        self._send(signal.SIGSTOP)
        wait_for(lambda: self.frozen, f"{self.name} to stop", _SIGNAL_SECONDS)
        self._record("frozen")

    def thaw(self) -> None:
        if not self.frozen:
            raise FaultNotProven(f"{self.name} cannot thaw, as it is not frozen.")
        # First, so that whatever the process then does comes later in the journal.
        self._record("thawed")
        self._send(signal.SIGCONT)

    def _send(self, number: signal.Signals) -> None:
        if self.exit_code is not None:
            raise FaultNotProven(
                f"{self.name} ended with code {self.exit_code}, before {number!r}."
            )
        self.popen.send_signal(number)

    def _record(self, kind: str) -> None:
        self._journal.record(kind, process=self.name, process_id=self.pid)


@contextmanager
def server_paused(namespace: "Namespace", journal: Journal) -> Iterator[None]:
    """Freeze a server for the block. The proof is a query that it leaves unanswered."""
    server = namespace.server
    server.pause()
    with ThreadPoolExecutor(1) as background:
        try:
            journal.record("server_paused", server=server.name)
            query = background.submit(server.recipe.probe, server.url)
            wait([query], _UNANSWERED_SECONDS)
            yield
            if query.done() and not query.exception():
                raise FaultNotProven(f"{server.name} answered a query while it was paused.")
        finally:
            journal.record("server_resumed", server=server.name)
            server.resume()


def restart_server(namespace: "Namespace", journal: Journal) -> None:
    """SIGKILL a server and bring it back. The proof is that its port was closed in between."""
    server = namespace.server
    server.kill()
    try:
        socket.create_connection((namespace.host, namespace.port), _SIGNAL_SECONDS).close()
    except ConnectionError:
        journal.record("server_killed", server=server.name)
    else:
        raise FaultNotProven(f"{server.name} accepted a connection after it was killed.")
    finally:
        server.restart()
    journal.record("server_restarted", server=server.name)
