"""The user's commands that are not the pipeline: its setup, its probe, and what enqueues input.

They connect straight to the servers, so that no fault hits them.
"""

import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from rig.adapters._input import Feeding, Message, as_lines
from rig.adapters._queued_input import QueuedInput, Writer
from rig.faults import marks
from rig.faults.processes import signal_group
from rig.oracle import BadInput
from rig.qualify.pipeline.setting import Setting

_POLL_SECONDS = 0.01
_SHOWN_LINES = 12
_SETUP_SECONDS = 600


class SideCommand:
    """One run, which starts at once."""

    def __init__(
        self, command: Sequence[str], setting: Setting, scratch: Path, given: bytes = b""
    ) -> None:
        words = setting.words(command)
        self._printed = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115
        with tempfile.TemporaryFile(dir=scratch) as stdin:
            stdin.write(given)
            stdin.seek(0)
            try:
                self._process = subprocess.Popen(
                    words,
                    env=setting.variables | {marks.MARK: f"{marks.mark_of(scratch)}side."},
                    cwd=setting.directory,
                    stdin=stdin,
                    stdout=self._printed,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
            except OSError as error:
                raise BadInput(f"Cannot run {command[0]!r}: {error.strerror}.") from None
        self.started = time.monotonic()

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    @property
    def printed(self) -> str:
        self._printed.seek(0)
        return self._printed.read().decode(errors="replace")

    def failure(self) -> str:
        last_lines = "\n".join(self.printed.splitlines()[-_SHOWN_LINES:])
        return f"ended with code {self.exit_code}.\n{last_lines}".strip()

    def close(self) -> None:
        if self.exit_code is None:
            signal_group(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._printed.close()


def run_setup(
    command: Sequence[str], setting: Setting, scratch: Path, tend: Callable[[], None]
) -> str:
    """Return what it has printed. `tend` is called as it runs, and may raise to end it."""
    setting.render()
    with closing(SideCommand(command, setting, scratch)) as setup:
        while setup.exit_code is None:
            tend()
            if time.monotonic() > setup.started + _SETUP_SECONDS:
                raise BadInput(f"The setup did not end in {_SETUP_SECONDS} s.")
            time.sleep(_POLL_SECONDS)
        if setup.exit_code:
            raise BadInput(f"The setup {setup.failure()}")
        return setup.printed


class CommandInput(QueuedInput):
    """The command gets each batch as JSON Lines, and has enqueued it if it ends with code 0."""

    has_position = False
    linger = 0.3

    def __init__(self, feeding: Feeding, start: Callable[[bytes], SideCommand]) -> None:
        no_namespace: Any = None
        super().__init__(no_namespace, feeding)
        self.start = start

    def create(self) -> None:
        """The queue is the user's business."""

    def connect(self, number: int) -> Writer:
        return _Enqueuer(self)


class _Enqueuer(Writer):
    def __init__(self, input: CommandInput) -> None:
        self._input = input

    def commit(self, messages: Sequence[Message]) -> None:
        with closing(self._input.start(as_lines(messages))) as command:
            while command.exit_code is None:
                if self._input.closed.wait(_POLL_SECONDS):
                    return
            if command.exit_code:
                raise ChildProcessError(f"the command {command.failure()}")
