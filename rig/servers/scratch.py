"""A temporary folder that goes even if its process is killed outright."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryDirectory

_WAIT_AND_REMOVE = 'read -r _; rm -rf -- "$1"'


@contextmanager
def watched_scratch(label: str) -> Iterator[Path]:
    """A shell waits on a pipe from this process, which closes however the process ends."""
    with TemporaryDirectory(prefix=f"rig-{label}-") as folder:
        command = ["/bin/sh", "-c", _WAIT_AND_REMOVE, "sh", folder]
        # It has a session of its own, so that a signal to our process group spares it.
        shell = Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)
        try:
            yield Path(folder)
        finally:
            shell.communicate(b"\n")  # A forked child of ours may still hold the pipe open.
