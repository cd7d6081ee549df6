"""A run as it happens: a status line on a terminal, and plain lines anywhere else."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from rig.oracle import printable
from rig.qualify.folder import Listener
from rig.qualify.result import Entry, FaultRecord, Phase, Sample
from rig.report.tally import span

_PLAIN_SECONDS = 30
"""How often a log shows the counts. CI systems stop a job that stays silent."""


class _Progress:
    def __init__(self, console: Console) -> None:
        self.spinner = Spinner("dots" if console.encoding.startswith("utf") else "line")
        self._console = console
        self._phase = "starting"
        self._sample = Sample(0, 0, 0)
        self._faults: dict[int, FaultRecord] = {}
        self._printed_at = 0.0

    def hear(self, entry: Entry) -> None:
        match entry:
            case Phase():
                self._phase = entry.name
                # Each fault gets a line of its own once it has fired.
                if not self._console.is_terminal and not entry.name.startswith("injecting "):
                    self._print(entry.at, entry.name)
            case Sample():
                self._sample = entry
                if not self._console.is_terminal and entry.at > self._printed_at + _PLAIN_SECONDS:
                    self._printed_at = entry.at
                    self._print(entry.at, self._status())
            case FaultRecord():
                self._hear_fault(entry)
        status = f"{self._status()} ({span(self._sample.at)})"
        self.spinner.update(text=Text(printable(status), no_wrap=True, overflow="crop"))

    def _hear_fault(self, fault: FaultRecord) -> None:
        # A fault is recorded again when its recovery is known, which is no news.
        earlier, self._faults[fault.number] = self._faults.get(fault.number), fault
        if earlier is None or earlier.fired != fault.fired:
            line = f"{fault.name}: {fault.proof}"
            self._print(fault.at + fault.lasted, line, "" if fault.fired else "yellow")

    def _status(self) -> str:
        fired = sum(fault.fired for fault in self._faults.values())
        rows = f"{self._sample.fed:,} in, {self._sample.committed:,} out"
        return f"{self._phase}: {rows}, {fired} fault{'' if fired == 1 else 's'} fired"

    def _print(self, at: float, line: str, style: str = "") -> None:
        line = printable(line.replace("\n", " "))
        self._console.print(Text.assemble((f"{at:7.1f} s  ", "dim"), (line, style)))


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
