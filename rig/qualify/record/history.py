"""The entries of a history. A run has one history, and so has each of its trials.

Times are seconds since the run started. Guarantees and faults are spelt as on the command line.
"""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from rig.verdict import Verdict


class _Entry(Struct, frozen=True, tag=True):
    pass


# Entries of a run or of a trial.


class Phase(_Entry, frozen=True):
    """Something new has begun, such as "starting the servers"."""

    at: float
    name: str


class Note(_Entry, frozen=True):
    """Something worth knowing that does not bear on the verdict."""

    text: str


class Problem(_Entry, frozen=True):
    """Something other than a defective row or a stall that stands in the way of a PASS."""

    at: float
    verdict: Verdict
    """FAIL if the subject is to blame."""
    text: str
    hint: str = ""


class Uncovered(_Entry, frozen=True):
    """Something that the run did not try."""

    what: str
    why: str
    aims: dict[str, list[str]] = {}
    """The same as `what`, where it is a list of families: the places at which each was left out."""


# Entries of a trial.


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
    """Its spelling, with its lead-ins, such as "kill-after:postgres.COMMIT/orders"."""
    kind: str
    """Its family."""
    target: str
    """The site or server that it was aimed at, or empty."""
    fired: bool
    at_risk: bool
    """Whether the subject was working on input when it fired."""
    proof: str
    """What happened, or why nothing did."""
    recovery: float | None = None
    """Seconds from the fault's end until output had caught up, if it did."""
    lasted: float = 0.0
    """Seconds from `at` to the fault's end."""
    trial: int = 0
    leads: bool = False
    """Whether it is the lead-in of the next record's fault."""
    unreached: bool = False
    """Whether the subject worked on without coming to the target."""
    site: str = ""
    """That of the request which it hit."""
    previous: str = ""
    """The last lasting effect that the subject had had when it fired."""
    windows: list[str] = []
    """The windows in which it is known to have crashed the subject."""


class Inapplicable(_Entry, frozen=True):
    """The trial found that a fault has nothing to act on in this subject."""

    name: str
    why: str


class Step(Struct, frozen=True):
    """A line of a sequence diagram: requests at one site, or something that the rig did."""

    at: float
    process: int
    text: str
    resource: str = ""
    """Empty if the rig did it."""
    count: int = 1
    lasting: bool = False


class Steps(_Entry, frozen=True):
    """What went on just before and just after the fault of this number."""

    number: int
    steps: list[Step]


class SiteSeen(_Entry, frozen=True):
    """The subject has made a request of a new kind, or in new circumstances."""

    site: str
    lead: str
    """The fault that brought it about, or empty if it is a part of steady work."""
    writes: bool
    lasting: bool
    immune_to: list[str]
    """The actions that some request at this site does not allow."""
    period: float
    """The most seconds that steady work has gone without it."""
    repeats: bool = False
    """Whether it came as the second of a run, or for the second time in a transaction."""
    survivor: bool = False
    """Whether it came from the process that the lead-in struck, which was handling that."""
    at_output: bool = False
    """Whether it touches an output."""


class WindowSeen(_Entry, frozen=True):
    first: str
    second: str
    nth: int
    lead: str
    one_connection: bool
    """If not, the two may belong to different threads, and have met by chance."""


class Overtaken(_Entry, frozen=True):
    """Rows that later ones have overtaken. They are late, and may turn out to be lost."""

    at: float
    count: int
    examples: list[str]
    lead: str
    at_the_end: bool = False
    """Whether the input had been closed, so that they may just be its last partial batch."""


class Resumed(_Entry, frozen=True):
    """After a SIGKILL, the subject took up its input at a position that it had recorded."""

    at: float
    is_assumed: bool = False
    """Whether it has only been seen to work again, since its position does not show."""


class Profile(_Entry, frozen=True):
    """What the subject needs, as far as this trial has seen."""

    start_cpu: float = 0.0
    """The CPU seconds that it used up to its first output."""
    memory: int = 0
    rate: float = 0.0
    """The most events a second that it has been seen to get through."""
    fell_behind: bool = False
    fixed: list[str] = []
    """Ports, files and names that it would take in any job, so that copies would collide."""
    holds: list[str] = []
    """Others that it has taken, which collide only if another trial has the same."""
    blind: str = ""
    """Why the rig cannot see which files it writes."""
    lakehouses: list[int] = []
    """The outputs that are Delta or Iceberg tables, which their first files do not show."""


class Vanished(_Entry, frozen=True):
    """Rows that a reader saw, and that were gone when it looked again."""

    at: float
    count: int
    examples: list[str]
    output: int = 0
    """The place of their output in the setup."""


class InputHad(_Entry, frozen=True):
    """The features of the input that are sent now and then, and that this trial did send."""

    features: list[str]


class Unjudged(_Entry, frozen=True):
    """Tables, topics and the like that the subject has written to, besides its outputs."""

    names: list[str]


class Untraced(_Entry, frozen=True):
    """The subject may have changed files in ways that the rig did not see."""

    why: str


class BlindSpot(_Entry, frozen=True):
    """One of those has rows of the input, and differs from what runs without faults leave there."""

    text: str
    hint: str


class Stall(_Entry, frozen=True):
    """The subject made no progress until the deadline, and was then restarted."""

    at: float
    text: str
    hint: str
    faults: list[str]
    """The last faults that had fired in the trial by then."""
    recovered: bool
    """Whether the restart got it going again."""


class InputClosed(_Entry, frozen=True):
    """The trial takes no more faults."""

    at: float


class Ending(_Entry, frozen=True):
    at: float
    fed: int
    """Input events, not counting those that close the input."""
    complete: bool
    """Whether the subject had its chance to finish and the output was then read to its end."""
    may_lack: dict[str, int] = {}
    seen_early: bool = False
    """Whether the output showed a defect before the input was closed."""
    may_repeat: int = 0
    """How many extra copies of rows the subject's own guarantee allows for, after these faults."""


# Entries of a run.


class Versions(_Entry, frozen=True):
    of: dict[str, str]


class CasesLeft(_Entry, frozen=True):
    """How much of the plan is still to do. It is shown as progress, and is not stored."""

    count: int


class Purpose(StrEnum):
    VERDICT = "verdict"
    BASELINE = "baseline"
    NARROWING = "narrowing"


class TrialStarted(_Entry, frozen=True):
    at: float
    number: int
    purpose: Purpose


class Cancelled(_Entry, frozen=True):
    """The run ended these trials early, so they owe no complete output."""

    trials: list[int]


class Discarded(_Entry, frozen=True):
    """These trials disturbed each other, so they count for nothing."""

    trials: list[int]
    why: str


class Status(StrEnum):
    """What became of a cell. Where shards disagree, the first in this order wins."""

    DONE = "done"
    COVERED = "covered"
    """Other faults leave the same lasting state."""
    NOT_REACHED = "not reached"
    NOT_APPLICABLE = "does not apply"
    LEFT_OUT = "left out"
    OTHER_SHARD = "other shard"


class Cell(Struct, frozen=True):
    """One family of faults at one place: a site, a window, a server, or the whole subject."""

    family: str
    place: str
    status: Status
    why: str = ""
    lead: str = ""
    """The lead-in, where the same place is tried after each of several."""
    crash: bool = False
    """Whether a PASS needs it, since it stands for a window."""
    stand_ins: list[tuple[str, str]] = []
    """The family and place of cells that together cover this one, if it cannot be reached."""


class Coverage(_Entry, frozen=True):
    cells: list[Cell]
    watched: float
    """The most seconds for which one instance ran undisturbed."""
    lanes: int


class Replay(_Entry, frozen=True):
    """The fewest faults that were found to bring the failure about."""

    faults: list[str]
    command: str
    reproduced: bool
    """Whether a second run with just these faults failed in the same way."""
    feature: str = ""
    """What in the input brings it about, if no fault is needed."""


class EarlierJob(_Entry, frozen=True):
    """In format 1, a job that was judged, and whose output made way for the next one's."""

    rows: int
    kept: str
    """The strongest guarantee that it kept."""


type Entry = (
    Phase
    | Note
    | Problem
    | Uncovered
    | Sample
    | FaultRecord
    | Inapplicable
    | Steps
    | SiteSeen
    | WindowSeen
    | Overtaken
    | Resumed
    | Profile
    | Vanished
    | InputHad
    | Unjudged
    | Untraced
    | BlindSpot
    | Stall
    | InputClosed
    | Ending
    | Versions
    | TrialStarted
    | Cancelled
    | Discarded
    | CasesLeft
    | Coverage
    | Replay
    | EarlierJob
)


def entries[E: Entry](kind: type[E], history: Iterable[Entry]) -> list[E]:
    return [entry for entry in history if isinstance(entry, kind)]


def latest[E: Entry](kind: type[E], history: Iterable[Entry]) -> E | None:
    return next(reversed(entries(kind, history)), None)
