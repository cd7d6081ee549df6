"""Carries out a fault on a file call. Each function here is a script for the tracer."""

import errno
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from rig.faults.disk.calls import FileCall
from rig.faults.disk.ptrace import Tracee
from rig.faults.disk.tracer import RETURN, Script
from rig.faults.wire import Action, WireFault

_ALLOCATING = ("open", "write", "allocate", "rename", "link", "mkdir")
_COUNT_ARGUMENT = 2
_PAGE = 4096


def strike(fault: WireFault, tracee: Tracee, call: FileCall, admit: Callable[[], None]) -> Script:
    """`admit` is called just before the call runs, if it does."""
    assert fault.request
    if not fault.request.allows(fault.action):
        fault.miss(f"it cannot be done to {fault.request}")
        admit()
        return
    match fault.action:
        case Action.KILL_BEFORE:
            yield from _kill(fault, tracee)
            admit()
        case Action.KILL_AFTER:
            admit()
            with _missed_at_death(fault):
                yield RETURN
            yield from _kill(fault, tracee)
        case Action.HOLD:
            yield from _hold(fault, admit)
        case Action.ERROR:
            with _missed_at_death(fault):
                tracee.refuse(errno.ENOSPC if call.operation in _ALLOCATING else errno.EIO)
            fault.prove()
        case Action.SHORT_WRITE:
            admit()
            with _missed_at_death(fault):
                yield from _cut_short(fault, tracee, call)


@contextmanager
def _missed_at_death(fault: WireFault) -> Iterator[None]:
    try:
        yield
    except GeneratorExit, ProcessLookupError:
        fault.miss(f"the program ended during {fault.request}")
        raise


def _kill(fault: WireFault, tracee: Tracee) -> Script:
    """Returns only if the kill failed. It runs on another thread, as it may wait for the death."""
    done = Event()

    def kill() -> None:
        try:
            fault.kill()
        except Exception as error:
            fault.miss(f"the kill raised {error!r}")
        else:
            fault.prove()
        done.set()

    Thread(target=kill, name="rig-disk-kill", daemon=True).start()
    yield done
    if fault.fired:
        # The caller may be a child that the kill did not reach. It must not get past this call.
        os.kill(tracee.thread, signal.SIGKILL)
        yield Event()


def _hold(fault: WireFault, admit: Callable[[], None]) -> Script:
    fault.prove()
    returned = False
    try:
        yield fault.released
        admit()
        yield RETURN
        returned = True
    finally:
        fault.record_delivery(returned)


def _cut_short(fault: WireFault, tracee: Tracee, call: FileCall) -> Script:
    """Write at most half, and only from the first buffer that is not empty."""
    assert call.size
    half = call.size // 2
    # Direct I/O takes whole pages only.
    half = half - half % _PAGE or half
    place, length = next((place, size) for place, (_, size) in enumerate(call.spans) if size)
    short = min(half, length)
    length_address = tracee.arguments[1] + 16 * place + 8
    vector = tracee.call not in ("write", "pwrite64")
    tracee.set_argument(_COUNT_ARGUMENT, place + 1 if vector else short)
    if vector:
        tracee.write_word(length_address, short)
    yield RETURN
    # The program counts on finding its registers and its memory as it left them.
    tracee.set_argument(_COUNT_ARGUMENT, tracee.arguments[_COUNT_ARGUMENT])
    if vector:
        tracee.write_word(length_address, length)
    if tracee.result() > 0:
        fault.prove()
    else:
        fault.miss(f"{fault.request} failed by itself")
