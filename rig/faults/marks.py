"""Finds all that a pipeline has started, by a mark in the environment."""

import signal
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import psutil

from rig.faults.processes import signal_group

MARK = "RIG_LAUNCH"
"""Every descendant inherits this variable, even one that leaves the process group."""


def marked(prefix: str, older: Collection[int] = ()) -> list[psutil.Process]:
    """The live processes whose mark starts with `prefix`. The `older` ids are not looked at."""
    found = []
    for pid in psutil.pids():
        if pid not in older:
            with suppress(psutil.Error):
                if (process := psutil.Process(pid)).environ().get(MARK, "").startswith(prefix):
                    found.append(process)
    return found


def kill_marked(prefix: str, older: Collection[int] = ()) -> None:
    while processes := marked(prefix, older):  # One of them may fork as the rest are killed.
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def mark_of(scratch: Path) -> str:
    """What the marks of the trial with this scratch folder start with."""
    return f"{scratch.parent.name}-{scratch.name}-"


def group_note(scratch: Path, group: int) -> Path:
    """A file that exists while a process group does, for a child that clears its environment."""
    return scratch / f"group-{group}"


def kill_leftovers(scratch: Path) -> None:
    """End whatever a trial has left running, because it was itself killed."""
    for note in scratch.glob("group-*"):
        signal_group(int(note.name.removeprefix("group-")), signal.SIGKILL)
    kill_marked(mark_of(scratch))
