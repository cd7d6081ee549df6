"""What a trial is told: its limits, and its faults one at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from rig.faults import Fault
from rig.qualify.record.history import Profile, Purpose


@dataclass(frozen=True)
class Limits:
    deadline: float
    """For how many seconds the subject may make no progress."""
    stalls_are_known: bool = False
    """If so, a stall is no news, and the subject is restarted well before the deadline."""


@dataclass(frozen=True)
class Assignment:
    fault: Fault
    periods: Sequence[float | None] = ()
    """For each link of its chain, the usual seconds between two chances, if the site map knows."""
    limits: Limits | None = None
    """Those that hold from now on, if they have changed."""


@dataclass(frozen=True)
class Order:
    """All that a new trial is told."""

    purpose: Purpose
    limits: Limits
    first: Assignment | None = None
    private: frozenset[str] = frozenset()
    """The resources for which it is to start servers of its own, in order to disrupt them."""
    without: frozenset[str] = frozenset()
    """Features of the input to leave out."""
    known: Profile = field(default_factory=Profile)
    """What earlier trials have learnt of the subject."""


class Cancelled(Exception):
    """The run has no more use for this trial."""


class Orders(Protocol):
    def ask(self) -> None:
        """Say that the trial is ready for another fault."""

    def has_answer(self) -> bool:
        """Until it is true, the subject runs undisturbed."""

    def take(self) -> Assignment | None:
        """The answer. None means that the trial is to finish."""

    def check(self) -> None:
        """Raises Cancelled if the trial is to end at once."""


class FixedOrders:
    """Faults that need no run to choose them."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self._faults = iter(faults)

    def ask(self) -> None:
        pass

    def has_answer(self) -> bool:
        return True

    def take(self) -> Assignment | None:
        return next(map(Assignment, self._faults), None)

    def check(self) -> None:
        pass
