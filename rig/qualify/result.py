"""The history that a run records, and the result that is judged from it.

Times are seconds since the run started. Guarantees are spelt as on the command line.
"""

from typing import TypeAlias

from msgspec import Struct

from rig.oracle import Comparison, Feed, printable
from rig.verdict import Verdict as Verdict

FORMAT = 1
"""The version of a run folder and of the JSON result."""


class Setup(Struct, frozen=True, kw_only=True):
    """What was asked for."""

    subject: str
    """The command, or a name for whatever else was judged."""
    workload: str
    store: str
    claim: str
    seed: int
    started: float
    """Seconds since the epoch."""
    key: list[str]
    budget: float | None = None
    feed: Feed | None = None
    """None if the input came from a file."""
    ignore: list[str] = []
    sums: list[str] = []
    revises: bool = False
    keyed: bool = False
    """Whether the output keeps one row for each identity, and so cannot show a repeat."""
    format: int = FORMAT


class _Entry(Struct, frozen=True, tag=True):
    pass


class Versions(_Entry, frozen=True):
    of: dict[str, str]


class Phase(_Entry, frozen=True):
    """The run has begun something new, such as "starting the pipeline"."""

    at: float
    name: str


class Sample(_Entry, frozen=True):
    at: float
    fed: int
    """Input events so far."""
    committed: int
    """Output rows that a reader sees."""


class FaultRecord(_Entry, frozen=True):
    """A fault that was attempted. A later record with the same `number` replaces an earlier one."""

    number: int
    at: float
    name: str
    """As it is written in a replay, such as "kill-after:postgres.COMMIT"."""
    kind: str
    target: str
    """The request or server that it was aimed at, or empty."""
    fired: bool
    at_risk: bool
    """Whether input was on its way through the pipeline when it fired."""
    proof: str
    """What happened, or why nothing did."""
    recovery: float | None = None
    """Seconds from the fault's end until output had caught up, if it did."""
    lasted: float = 0.0
    """Seconds from `at` to the fault's end."""


class Uncovered(_Entry, frozen=True):
    """Something that the run did not try."""

    what: str
    why: str


class Note(_Entry, frozen=True):
    """Something worth knowing that does not bear on the verdict."""

    text: str


class Vanished(_Entry, frozen=True):
    """Rows that a reader saw, and that were gone when it looked again."""

    at: float
    count: int
    examples: list[str]


class Problem(_Entry, frozen=True):
    """Something other than a defective row that stands in the way of a PASS."""

    at: float
    verdict: Verdict
    """FAIL if the subject is to blame, as for a missed deadline."""
    text: str
    hint: str = ""


class Ending(_Entry, frozen=True):
    at: float
    fed: int
    """Input events, not counting those that close the input."""
    complete: bool
    """Whether the subject had its chance to finish and the output was then read to its end."""
    may_lack: dict[str, int] = {}


class EarlierJob(_Entry, frozen=True):
    """A job that was judged, and whose output made way for the next one's."""

    rows: int
    kept: str
    """The strongest guarantee that it kept."""


class Replay(_Entry, frozen=True):
    """The fewest faults that were found to bring the failure about."""

    faults: list[str]
    command: str
    reproduced: bool
    """Whether a second run with just these faults failed in the same way."""


Entry: TypeAlias = (
    Versions
    | Phase
    | Sample
    | FaultRecord
    | Uncovered
    | Note
    | Vanished
    | Problem
    | Ending
    | EarlierJob
    | Replay
)


class Result(Struct, frozen=True, kw_only=True):
    verdict: Verdict
    reason: str
    """One sentence."""
    claimed: str
    observed: str | None
    """The strongest guarantee that the output kept. None if the run cannot tell."""
    defects: dict[str, int]
    """The oracle's five counts, whether or not the claim allows them."""
    forbidden: list[str]
    """The defects found that the claim forbids. Besides the five, there is "vanished"."""
    comparison: Comparison | None
    vanished: list[Vanished]
    problems: list[Problem]
    hints: list[str]
    faults: list[FaultRecord]
    uncovered: list[Uncovered]
    replay: Replay | None
    log: str
    """The end of what the subject printed."""
    setup: Setup
    versions: dict[str, str]
    phases: list[Phase]
    samples: list[Sample]
    duration: float
    folder: str
    format: int = FORMAT

    @property
    def passed(self) -> bool:
        return self.verdict is Verdict.PASS

    def __str__(self) -> str:
        lines = [
            f"{self.verdict}: {self.reason}",
            f"Claimed {self.claimed}, observed {self.observed or 'nothing conclusive'}.",
            *([str(self.comparison)] if self.comparison else []),
            *(f"Vanished: {row}" for rows in self.vanished[:1] for row in rows.examples),
            *(f"Fault {fault.name}: {fault.proof}" for fault in self.faults[-5:]),
            *self.hints,
            *([f"Replay: {self.replay.command}"] if self.replay else []),
            *([f"Its log ends:\n{self.log}"] if self.log and not self.passed else []),
            f"The run is in {self.folder}",
        ]
        return printable("\n".join(lines))

    __repr__ = __str__  # It is what pytest shows for a failed assertion.
