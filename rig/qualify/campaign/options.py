"""How long and how hard a campaign is."""

from collections.abc import Sequence
from dataclasses import dataclass

from rig.oracle import BadInput

_LEAST_RATE = 100


@dataclass(frozen=True, kw_only=True)
class Options:
    """A campaign tries each kind of fault, and goes on until the first three are all reached."""

    duration: float = 0
    events: int = 0
    faults: int = 0
    rate: int = 5000
    """Events a second, for as long as the job keeps up."""
    gap: float = 1
    """The mean of the seconds from a recovery to the next fault."""
    deadline: float = 120
    """Seconds that any step of a recovery may take."""
    seed: int = 0
    only: Sequence[str] = ()
    """The names or kinds of the faults to use, if not all."""
    replay: Sequence[str] | None = None
    """Just these faults, in this order, in place of a plan."""
    narrow: bool = True
    """Whether to look for the fewest faults that bring a defect about."""

    def __post_init__(self) -> None:
        if self.rate < _LEAST_RATE:
            raise BadInput(f"A campaign needs a rate of {_LEAST_RATE} or more events a second.")
        if min(self.duration, self.events, self.faults, self.gap) < 0 or self.deadline <= 0:
            raise BadInput("A campaign's amounts cannot be negative, nor its deadline zero.")
        if self.replay is not None and (self.only or self.duration or self.events or self.faults):
            raise BadInput("--replay takes no --only, --duration, --events or --faults.")
