"""The run's end of its trials' processes."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Self

import cloudpickle

from rig.qualify.explore.lane import Common, Done, Signal
from rig.qualify.trial.orders import Assignment, Order


class Lanes:
    """Starts the template at once, so that it imports `modules` while the servers start."""

    def __init__(self, modules: Sequence[str]) -> None:
        self._line, theirs = socket.socketpair()
        with theirs:
            self._template = subprocess.Popen(
                [sys.executable, "-P", "-m", "rig.qualify.explore.template", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the run, which then ends trials in order.
            )
        self._control = Connection(os.dup(self._line.fileno()))
        self._control.send(("import", sys.path, list(modules)))
        self._channels: dict[int, Connection] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for connection in (*self._channels.values(), self._control):
            connection.close()
        self._line.close()
        self._template.wait()

    def share(self, common: Common) -> None:
        """Have every later trial start with a copy of this."""
        self._control.send(("import", sys.path, []))
        self._control.send(("share", cloudpickle.dumps(common)))

    def start(self, number: int, order: Order) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._control.send(("start", number, order))
            socket.send_fds(self._line, [b"."], [theirs.fileno()])
        self._channels[number] = Connection(ours.detach())

    def tell(self, number: int, message: Assignment | Signal) -> None:
        with suppress(OSError):  # `messages` reports its end.
            self._channels[number].send(message)

    def messages(self, timeout: float) -> Iterator[tuple[int, object]]:
        """What the trials have said. Each one's last message is `Done`."""
        ready = wait(self._channels.values(), timeout)
        for number, channel in list(self._channels.items()):
            while channel in ready and not channel.closed and channel.poll():
                try:
                    message = channel.recv()
                except EOFError, OSError:
                    message = Done(error=ChildProcessError(f"the process of trial {number} died"))
                if isinstance(message, Done):
                    self._channels.pop(number).close()
                yield number, message
