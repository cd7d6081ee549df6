"""Starts a program under ptrace, and follows its threads and children from one thread of the rig.

Signals and job control pass through unchanged. Each file call goes to a handler, which answers
with nothing or with a script. A script is a generator that steers that one call: it yields an Event
to keep the thread waiting until that is set, or RETURN to let the call run and stop again.
"""

import os
import platform
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread
from typing import Any

from rig.connector.call_filter import CallFilter
from rig.faults.disk import ptrace
from rig.faults.disk.machines import MACHINES
from rig.faults.disk.ptrace import Scratch, Tracee
from rig.faults.disk.seccomp import filter_code

RETURN = None
Script = Generator[Event | None]
Handler = Callable[[Tracee, int], Script | None]
"""Gets the stopped thread, and a number that no other thread has had."""

_OWN_TRACEES = 0x40000000 | 0x20000000
"""__WALL and __WNOTHREAD: threads too, but no child of the rig's other threads."""
_POLL_SECONDS = 0.0005


class CannotTrace(RuntimeError):
    """The kernel would not let the rig trace a program that it had just started."""


class Tracer:
    """Follows one program until the last of its descendants has ended."""

    def __init__(self, handler: Handler, numbers: Iterator[int]) -> None:
        self.exit_code: int | None = None
        self.exited = Event()
        self.failure: Exception | None = None
        """What ended the tracer, and so the program, if anything did."""
        self._handler = handler
        self._numbers = numbers
        self._machine = MACHINES[platform.machine()]
        self._names = {number: name for name, number in self._machine.numbers.items()}
        self._scratch = Scratch()
        self._pid = 0
        self._threads: dict[int, int] = {}
        self._scripts: dict[int, Script] = {}
        self._waiting: dict[int, Event] = {}
        self._stopped: set[int] = set()
        self._ending = False

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def start(self, spawn: Callable[[Callable[[], None]], None]) -> None:
        """`spawn` forks, calls the function that it is given in the child, and execs."""
        calls = CallFilter(filter_code(self._machine))
        ours, theirs = self._start_thread()

        def submit() -> None:
            ours.close()
            if not _is_seized(os.getpid(), theirs):
                raise CannotTrace
            calls.install()

        with theirs:
            try:
                spawn(submit)
            except BaseException as error:
                # The child may have failed before it spoke, which leaves the tracer waiting.
                with suppress(OSError):
                    theirs.shutdown(socket.SHUT_RDWR)
                self.end()
                if isinstance(error, subprocess.SubprocessError):
                    why = f"ptrace failed: {self.failure}" if self.failure else "seccomp failed"
                    raise CannotTrace(why) from None
                raise

    def attach(self, pid: int) -> bytes:
        """Follow a running process, and return the code of the filter that it must install."""
        with self._start_thread()[1] as channel:
            if not _is_seized(pid, channel):
                self.end()
                raise CannotTrace(f"ptrace failed: {self.failure}")
        return filter_code(self._machine)

    def end(self) -> None:
        """Kill whatever is left of the program, and wait until it has gone."""
        self._kill_all()
        self._thread.join()

    def is_frozen(self) -> bool:
        folder = Path(f"/proc/{self._pid}")
        try:
            threads = {int(task.name) for task in (folder / "task").iterdir()}
            status = (folder / "status").read_text()
        except OSError:
            return False
        # A thread that a fault holds cannot take the signal, but stops as soon as it is let go.
        pending = int(status.partition("ShdPnd:")[2].split()[0], 16)
        signalled = pending >> (signal.SIGSTOP - 1) & 1 or threads & self._stopped
        return bool(signalled) and threads <= self._stopped.union(self._waiting)

    def _start_thread(self) -> tuple[socket.socket, socket.socket]:
        """It waits at the first socket for a process id to be sent into the second."""
        ours, theirs = socket.socketpair()
        self._thread = Thread(target=self._run, args=[ours], name="rig-disk-tracer", daemon=True)
        self._thread.start()
        return ours, theirs

    def _run(self, channel: socket.socket) -> None:
        try:
            with channel:
                self._seize(channel)
            self._follow(self._on_stop)
        except Exception as error:
            self.failure = error
            self._kill_all()
            self._follow(lambda thread, _: _kill(thread))
        finally:
            for thread in list(self._threads):
                self._forget(thread)
            self.exited.set()

    def _seize(self, channel: socket.socket) -> None:
        if pid := int(channel.recv(32) or 0):
            try:
                ptrace.seize(pid)
            except OSError:
                channel.send(b"!")
                raise
            self._pid = pid
            self._adopt(pid)
            channel.send(b".")

    def _follow(self, on_stop: Callable[[int, int], None]) -> None:
        while True:
            try:
                # No Event can interrupt waitpid, so it polls for as long as a script waits for one.
                thread, status = os.waitpid(-1, _OWN_TRACEES | (os.WNOHANG if self._waiting else 0))
            except ChildProcessError:
                return
            if not thread:
                time.sleep(_POLL_SECONDS)
            elif os.WIFSTOPPED(status):
                on_stop(thread, status)
            else:
                self._on_end(thread, status)
            if self._waiting and not self._ending:
                for thread in [key for key, event in self._waiting.items() if event.is_set()]:
                    del self._waiting[thread]
                    self._advance(thread)

    def _on_stop(self, thread: int, status: int) -> None:
        if thread not in self._threads:
            self._adopt(thread)
        event, number = status >> 16, os.WSTOPSIG(status)
        if event == ptrace.EVENT_SECCOMP:
            self._on_call(thread)
        elif number == ptrace.RETURN_SIGNAL:
            self._advance(thread)
        elif event == ptrace.EVENT_STOP and number != signal.SIGTRAP:
            # Job control has stopped it. It stays so, and is reported again at a SIGCONT.
            self._stopped.add(thread)
            ptrace.resume(thread, ptrace.LISTEN)
        elif event:
            self._stopped.discard(thread)
            if event == ptrace.EVENT_EXEC:
                self._on_exec(thread)
            ptrace.resume(thread)
        else:
            ptrace.resume(thread, signal=number)

    def _on_call(self, thread: int) -> None:
        try:
            tracee = Tracee(thread, self._machine, self._names, self._scratch)
        except ProcessLookupError:
            return
        if script := self._handler(tracee, self._threads[thread]):
            self._scripts[thread] = script
            self._advance(thread)
        else:
            ptrace.resume(thread)

    def _advance(self, thread: int) -> None:
        try:
            event = next(self._scripts[thread])
        except StopIteration, ProcessLookupError:
            del self._scripts[thread]
            ptrace.resume(thread)
            return
        if event is RETURN:
            ptrace.resume(thread, ptrace.RUN_TO_RETURN)
        else:
            self._waiting[thread] = event

    def _on_exec(self, thread: int) -> None:
        """A thread that execs takes over its process's id, and neither end is reported."""
        with suppress(ProcessLookupError):
            if (former := ptrace.event_message(thread)) != thread:
                self._forget(former)
                self._forget(thread)
                self._adopt(thread)

    def _on_end(self, thread: int, status: int) -> None:
        self._forget(thread)
        if thread == self._pid and not self.exited.is_set():
            self.exit_code = os.waitstatus_to_exitcode(status)
            self.exited.set()

    def _adopt(self, thread: int) -> None:
        self._threads[thread] = next(self._numbers)
        if self._ending:
            _kill(thread)

    def _forget(self, thread: int) -> None:
        self._threads.pop(thread, None)
        self._waiting.pop(thread, None)
        self._stopped.discard(thread)
        if script := self._scripts.pop(thread, None):
            script.close()

    def _kill_all(self) -> None:
        self._ending = True
        for thread in list(self._threads):
            _kill(thread)


def _is_seized(pid: int, channel: socket.socket) -> bool:
    channel.send(b"%d" % pid)
    return channel.recv(1) == b"."


def _kill(thread: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(thread, signal.SIGKILL)


class TracedProcess(subprocess.Popen[Any]):
    """A Popen whose end the tracer reports. Any other wait for its id would steal the stops."""

    def __init__(self, tracer: Tracer, command: Any, **options: Any) -> None:
        self._tracer = tracer
        spawn = super().__init__
        tracer.start(lambda submit: spawn(command, preexec_fn=submit, **options))

    @property
    def frozen(self) -> bool:
        """Whether SIGSTOP has taken hold. To psutil, that looks the same as any traced call."""
        return self.poll() is None and self._tracer.is_frozen()

    def poll(self) -> int | None:
        self.returncode = self._tracer.exit_code
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        if not self._tracer.exited.wait(timeout):
            raise subprocess.TimeoutExpired(self.args, timeout or 0)
        if (code := self.poll()) is None:
            raise ChildProcessError(f"Something else has waited for the traced process {self.pid}.")
        return code

    def __del__(self) -> None:
        """Popen would wait for the process here, which is the tracer's job."""
