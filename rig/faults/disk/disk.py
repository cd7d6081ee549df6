"""The disk as its users see it: programs to start, a log of their file calls, and faults to arm."""

import functools
import itertools
import platform
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from threading import Lock
from typing import Any, Self

from rig.faults.disk.calls import MAP, OPERATIONS, REOPEN, FileCall, read_call
from rig.faults.disk.machines import MACHINES
from rig.faults.disk.names import Names
from rig.faults.disk.ptrace import Tracee
from rig.faults.disk.strikes import strike
from rig.faults.disk.tracer import Script, TracedProcess, Tracer
from rig.faults.wire import Action, Role, Tap
from rig.faults.wire.conversation import Call
from rig.faults.wire.folding import Folding
from rig.faults.wire.request import DISK_ACTIONS
from rig.faults.wire.sequence import Sequence

_UNSEEN = {
    "io_uring_setup": "The program set up io_uring, through which file calls are not seen.",
    "io_setup": "The program set up asynchronous I/O, through which writes are not seen.",
    None: "The program ran code for another processor, whose file calls are not seen.",
}
_UNREADABLE = "The program does not let itself be inspected, so some file calls were not seen."
_MOST_BLIND_SPOTS = 20


class Disk(Tap):
    """Watches `folders`, each under its label, in the programs that `popen` starts.

    Leaving the `with` block kills whatever is left of them.
    """

    actions = DISK_ACTIONS

    def __init__(
        self,
        folders: Mapping[str, Path | str],
        *,
        fold: Folding | None = None,
        sequence: Sequence | None = None,
    ) -> None:
        super().__init__("disk", OPERATIONS, sequence)
        self._names = Names(folders, fold or Folding())
        self._blind_spots: list[str] = []
        self._tracers: list[Tracer] = []
        self._thread_numbers = itertools.count(1)
        self._lock = Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._end_programs()
        self.disarm()
        if failures := self._failures():
            raise RuntimeError("The tracer failed, and its program was killed.") from failures[0]

    @staticmethod
    @functools.cache
    def obstacle() -> str | None:
        """Why file calls cannot be traced here, or None. It is found by trying a fault."""
        if sys.platform != "linux":
            return f"file calls can be traced only on Linux, and this is {platform.system()}"
        if platform.machine() not in MACHINES:
            return f"file calls cannot be traced on a processor of the kind {platform.machine()}"
        try:
            with tempfile.TemporaryDirectory() as folder, Disk({"probe": folder}) as disk:
                fault = disk.arm("disk.open", Action.ERROR)
                command = ["/bin/sh", "-c", ": > file"]
                disk.popen(command, cwd=folder, stderr=subprocess.DEVNULL).wait()
                if fault.fired and not Path(folder, "file").exists():
                    return None
        except RuntimeError as error:
            return f"this system does not let the rig trace a child ({error.__cause__ or error})"
        return "this system does not let the rig read the file calls of a child"

    def popen(self, command: Any, **options: Any) -> TracedProcess:
        """Start a program, as `subprocess.Popen` does. It takes every option but `preexec_fn`."""
        tracer = Tracer(self._on_call, self._thread_numbers)
        process = TracedProcess(tracer, command, **options)
        with self._lock:
            self._tracers = [old for old in self._tracers if old.running or old.failure]
            self._tracers.append(tracer)
        return process

    @property
    def elsewhere(self) -> set[str]:
        """The paths outside the folders that were opened for writing, made, renamed or removed."""
        with self._lock:
            return set(self._names.elsewhere)

    @property
    def temporary(self) -> set[str]:
        """Those of `elsewhere` that no other copy of the program would use, as from mkstemp."""
        with self._lock:
            return {path for path, own in self._names.elsewhere.items() if own}

    @property
    def blind_spots(self) -> list[str]:
        """Sentences on the ways in which the programs may have changed files unseen."""
        failed = [f"The tracer failed with {failure!r}." for failure in self._failures()]
        return [*self._blind_spots, *failed]

    def _failures(self) -> list[Exception]:
        return [tracer.failure for tracer in self._tracers if tracer.failure]

    def _end_programs(self) -> None:
        for tracer in self._tracers:
            tracer.end()

    def _on_call(self, tracee: Tracee, thread_number: int) -> Script | None:
        if not (call := self._read(tracee)):
            return None
        with self._lock:
            if call.descriptor is None:
                self._names.note(call)
            touches = self._touches(call)
        if touches is None or call.operation == REOPEN:
            return None
        if call.operation == MAP:
            self._note_blind_spot(f"The program mapped {touches}, so writes to it are not seen.")
            return None
        role = Role.WRITE if call.operation == "sync" else Role.COMMIT
        request = Call(call.operation, role, refusable=bool(call.path), touches=[touches])
        divisible = bool(call.spans) and (call.size or 0) > 1
        fault = self._board.record(request, thread_number, on_disk=True, divisible=divisible)
        if fault:
            return strike(fault, tracee, call, lambda: None)
        return None

    def _read(self, tracee: Tracee) -> FileCall | None:
        if tracee.call in _UNSEEN:
            self._note_blind_spot(_UNSEEN[tracee.call])
            return None
        try:
            return read_call(tracee)
        except PermissionError:
            # The same error comes from a thread that has just been killed.
            if tracee.alive:
                self._note_blind_spot(_UNREADABLE)
        except OSError:
            # The call has a bad address or descriptor, and is about to fail for it.
            pass
        return None

    def _touches(self, call: FileCall) -> str | None:
        if not call.path:
            return ""
        if (touches := self._names.touches(call.path)) is None and call.operation == "rename":
            return self._names.touches(call.source)
        return touches

    def _note_blind_spot(self, sentence: str) -> None:
        if sentence not in self._blind_spots and len(self._blind_spots) < _MOST_BLIND_SPOTS:
            self._blind_spots.append(sentence)
