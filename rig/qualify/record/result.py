"""What a run was asked for, and the result that is judged from its folder."""

from msgspec import Struct

from rig.oracle import Comparison, Feed, printable
from rig.qualify.record.history import (
    Cell,
    FaultRecord,
    Phase,
    Problem,
    Replay,
    Sample,
    Step,
    Uncovered,
    Vanished,
)
from rig.verdict import Verdict

FORMAT = 2
"""The version of a run folder and of the JSON result. Format 1 has a subset of the fields."""


class Judged(Struct, frozen=True, kw_only=True):
    """How one output is compared."""

    name: str
    claim: str
    key: list[str]
    """Without one, the rows are a multiset."""
    ignore: list[str] = []
    keyed: bool = False
    revises: bool = False
    """Whether a row may show before it has its final value."""
    deletes: bool = False
    """Whether a row may show, and rightly go again."""
    order_by: list[str] | None = None
    """If it claims an order, the columns within whose values that holds."""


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
    input_rows: int | None = None
    """The size of the input, if it came from a file."""
    narrowed_by: list[str] = []
    """The options that leave faults out."""
    require: list[str] = []
    allow: list[str] = []
    must_resume: bool = False
    """Whether a PASS needs the subject to be seen resuming from a position that it recorded."""
    shard: tuple[int, int] | None = None
    is_pipeline: bool = True
    """If not, the subject is a sink on the reference cluster."""
    outputs: list[Judged] = []
    """If there are any, `claim`, `key`, `ignore`, `revises` and `keyed` are the first one's."""
    known: list[str] = []
    pipeline: str = ""
    """Its name in rig.toml."""
    format: int = FORMAT

    @property
    def judged(self) -> list[Judged]:
        own = {name: getattr(self, name) for name in ("claim", "key", "ignore", "keyed", "revises")}
        return self.outputs or [Judged(name=self.store, **own)]


class Finding(Struct, frozen=True, kw_only=True):
    """A defect or a stall, with the fewest faults that are known to show it."""

    kinds: list[str]
    """The classes of defect, or "stall"."""
    text: str
    allowed: bool = False
    output: str = ""
    """Its name, if there are several."""
    names: list[str] = []
    """What `known` must hold to accept it."""
    faults: list[str]
    trial: int
    before: str = ""
    """The last lasting effect before the fault."""
    after: str = ""
    """The lasting effect that was to come next."""
    steps: list[Step] = []
    rows: list[str] = []
    errors: list[str] = []
    """The subject's own error lines, between the rig's marks."""
    also: list[str] = []
    """Other faults at the same place that showed the same."""


class Outcome(Struct, frozen=True):
    """What became of one output's claim."""

    name: str
    claimed: str
    observed: str | None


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
    """The defects found that the claim forbids. Besides the five, there are "vanished" and
    "disordered"."""
    comparison: Comparison | None
    """That of `trial`."""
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
    findings: list[Finding] = []
    coverage: list[Cell] = []
    """Every site against every fault."""
    trials: int = 1
    trial: int = 0
    """The trial whose output, timeline and log are shown: the one that failed, if any did."""
    complete: bool = True
    """Whether that trial ran to its end. If not, an absent row is not counted as missing."""
    lanes: int = 1
    watched: float = 0.0
    """The most seconds for which one instance ran undisturbed."""
    outputs: list[Outcome] = []
    output: str = ""
    """The one that `claimed`, `observed`, `defects` and `comparison` are about."""
    unjudged: list[str] = []
    """What else the subject wrote to."""
    format: int = FORMAT

    @property
    def passed(self) -> bool:
        return self.verdict is Verdict.PASS

    def __str__(self) -> str:
        shown = [fault for fault in self.faults if fault.trial == self.trial]
        lines = [
            f"{self.verdict}: {self.reason}",
            f"Claimed {self.claimed}, observed {self.observed or 'nothing conclusive'}.",
            *([str(self.comparison)] if self.comparison else []),
            *(f"Vanished: {row}" for rows in self.vanished[:1] for row in rows.examples),
            *(f"Fault {fault.name}: {fault.proof}" for fault in shown[-5:]),
            *(f"Also found: {finding.text}" for finding in self.findings[1:]),
            *([f"Written, and not judged: {', '.join(self.unjudged)}"] if self.unjudged else []),
            *self.hints,
            *([f"Replay: {self.replay.command}"] if self.replay else []),
            *([f"Its log ends:\n{self.log}"] if self.log and not self.passed else []),
            f"The run is in {self.folder}",
        ]
        return printable("\n".join(lines))

    __repr__ = __str__  # It is what pytest shows for a failed assertion.
