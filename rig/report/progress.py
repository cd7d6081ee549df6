"""A run as it happens: a status line on a terminal, and plain lines anywhere else."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from rig.oracle import printable
from rig.qualify.record.folder import Listener
from rig.qualify.record.history import (
    CasesLeft,
    Entry,
    FaultRecord,
    Overtaken,
    Phase,
    Sample,
    Stall,
)
from rig.report.tally import span

_PLAIN_SECONDS = 30
"""How often a log shows the counts. CI systems stop a job that stays silent."""


class _Progress:
    def __init__(self, console: Console) -> None:
        self.spinner = Spinner("dots" if console.encoding.startswith("utf") else "line")
        self._console = console
        self._phase = "starting"
        self._samples: dict[int, Sample] = {}
        self._last_fault: dict[int, int] = {}
        self._fired = self._cases_left = 0
        self._now = self._printed_at = 0.0

    def hear(self, entry: Entry, trial: int = 0) -> None:
        match entry:
            case Phase() if not trial:
                self._phase, self._cases_left = entry.name, 0
                if not self._console.is_terminal:
                    self._print(entry.at, entry.name)
            case Sample():
                self._samples[trial], self._now = entry, entry.at
                if not self._console.is_terminal and entry.at > self._printed_at + _PLAIN_SECONDS:
                    self._printed_at = entry.at
                    self._print(entry.at, self._status())
            case FaultRecord() if entry.number > self._last_fault.get(trial, 0):
                # It is recorded again when its recovery is known, which is no news.
                self._last_fault[trial] = entry.number
                self._fired += entry.fired
                line = f"{entry.name}: {entry.proof}"
                self._print(entry.at + entry.lasted, line, trial, "" if entry.fired else "yellow")
            case Overtaken(at_the_end=True):
                self._print(entry.at, f"waiting for its last {entry.count:,} rows", trial, "")
            case Overtaken():
                examples = ", ".join(entry.examples)
                line = f"{entry.count:,} rows are late, and may be lost: {examples}"
                self._print(entry.at, line, trial, "yellow")
            case CasesLeft():
                self._cases_left = entry.count
            case Stall():
                self._print(entry.at, entry.text, trial, "yellow")
            case _:
                return
        status = f"{self._status()} ({span(self._now)})"
        self.spinner.update(text=Text(printable(status), no_wrap=True, overflow="crop"))

    def _status(self) -> str:
        fired, samples = self._fired, self._samples.values()
        rows = f"{sum(s.fed for s in samples):,} in, {sum(s.committed for s in samples):,} out"
        left = f", {self._cases_left:,} of its cases to go" if self._cases_left else ""
        return f"{self._phase}: {rows}, {fired} fault{'' if fired == 1 else 's'} fired{left}"

    def _print(self, at: float, line: str, trial: int = 0, style: str = "") -> None:
        where = f"{at:7.1f} s  " + (f"trial {trial}  " if trial else "")
        self._console.print(
            Text.assemble((where, "dim"), (printable(line.replace("\n", " ")), style))
        )


@contextmanager
def live(console: Console | None = None) -> Iterator[Listener]:
    """Yield a listener for a run's folder, which shows progress on standard error."""
    console = console or Console(stderr=True, soft_wrap=True)
    progress = _Progress(console)
    if console.is_terminal:
        with Live(progress.spinner, console=console, transient=True, redirect_stdout=False):
            yield progress.hear
    else:
        yield progress.hear
