"""What a family of faults is: where it applies, how one is injected, and how it is healed."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, ClassVar, NamedTuple, cast

from rig.connector import CommittingSink
from rig.faults import Fault

if TYPE_CHECKING:
    from rig.faults.wire import Window
    from rig.faults.wire.intake import Intake
    from rig.qualify.explore.sitemap import SiteMap
    from rig.qualify.pipeline.subject import Pipeline
    from rig.qualify.trial.loop import Trial

BRIEF_SECONDS = 1.0
SLOW_SECONDS = 2.0
"""A site that comes less often than this may not come by itself while a fault lasts."""
COMMAND = "command"
"""What the target starts with, where a fault is for one of several commands."""


class NotReached(Exception):
    """The subject works, and does not do the thing that the fault was aimed at."""


class NotApplicable(Exception):
    """The subject has nothing that the fault could act on."""


class Aim(Enum):
    """What follows the name of a family, as a message spells it."""

    NOTHING = ""
    SITE = ":STORE.REQUEST"
    WINDOW = ":SITE..SITE"
    RESOURCE = ":STORE"
    COMMAND = ":command.NAME"

    @classmethod
    def of(cls, fault: Fault) -> Aim:
        if fault.after:
            return cls.WINDOW
        if fault.target.startswith(f"{COMMAND}."):
            return cls.COMMAND
        if "." in fault.target:
            return cls.SITE
        return cls.RESOURCE if fault.target else cls.NOTHING


class Key(NamedTuple):
    family: str
    place: str
    lead: str = ""


@dataclass(frozen=True)
class Case:
    """One cell of the plan: a family of faults at a place."""

    key: Key
    ways: tuple[Fault, ...] = ()
    """The faults to try until one fires. One that is listed twice gets two tries."""
    why_not: str = ""
    """Why the family does not apply here."""
    same_as: str = ""
    """Why it is pruned: what else leaves the same lasting state."""
    essential: bool = False
    """Whether it runs even when the budget is spent."""
    crash: bool = False
    """Whether a PASS needs it."""
    waits_for: tuple[Key, ...] = ()
    """Cases to try first, because they may cover this one."""
    window: Window | None = None
    """The window that it would crash in, if its place is a site."""
    stand_ins: tuple[Key, ...] = ()
    """Cases that together cover this one, if it cannot be reached."""


class Family:
    """A subclass is an entry of the catalogue. An instance injects one fault in one trial.

    The trial calls `arm` on a fault and all its lead-ins, then `strike` and `heal` on each in
    turn, and at last `cancel`, whatever has happened.
    """

    all: ClassVar[list[type[Family]]] = []
    name: ClassVar[str]
    rank: ClassVar[int] = 100
    """The plan tries low ranks first, since they find most bugs."""
    aims: ClassVar[tuple[Aim, ...]] = (Aim.NOTHING,)
    subjects: ClassVar[tuple[str, ...]] = ("pipeline",)
    opens_job: ClassVar[bool] = False
    """It is a way to start a job, and so is only ever the lead-in of a trial's first fault."""
    lead_in: ClassVar[Fault | None] = None
    """The fault that it always follows, if there is one."""
    fires_by_itself: ClassVar[bool] = False
    """Once armed, it fires when the subject gets there. `strike` only waits for that."""
    needs_recovery: ClassVar[bool] = False
    """It waits for the subject to work, so its lead-ins must have ended."""
    only_gives_input: ClassVar[bool] = False
    """As a lead-in, it has put data at risk only once the subject is seen to take that input."""
    takes_a_number: ClassVar[bool] = False
    """Its spelling may end in `@N`, although it does not count requests."""
    disrupts_server: ClassVar[bool] = False
    """It needs a server that no other trial uses."""
    option: ClassVar[str] = ""
    """The flag that it needs, if it runs only for those who ask."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            Family.all.append(cls)

    @classmethod
    def accepts(cls, fault: Fault) -> bool:
        return fault.action == cls.name and Aim.of(fault) in cls.aims

    @classmethod
    def needs_own_server(cls, fault: Fault) -> bool:
        return cls.disrupts_server

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        """Its part of the plan for a pipeline. By default, one fault with no target."""
        yield Case(Key(cls.name, ""), (Fault("", cls.name),) * 3)

    @classmethod
    def targets(cls, sink: CommittingSink, stores: Sequence[str]) -> Mapping[str, float]:
        """Its part of a campaign: each target, with its share of the random faults."""
        return {}

    def __init__(
        self, trial: Trial, fault: Fault, lead: Family | None, period: float | None
    ) -> None:
        self.trial, self.fault, self.lead, self.period = trial, fault, lead, period
        self.wait = trial.wait
        self.follower: Family | None = None
        """The fault that it leads in."""
        if lead:
            lead.follower = self
        self.triggered = False
        """Set just before it takes effect. From then on, requests follow from it."""
        self.fired = False
        self.at_risk = self.unreached = False
        self.at = self.ended = trial.folder.now()
        self.proof = self.site = self.previous = ""
        self.windows: list[str] = []
        self._undo = ExitStack()

    @property
    def pipeline(self) -> Pipeline:
        return cast("Pipeline", self.trial.subject)

    def arm(self) -> None:
        """Get ready to fire, without waiting."""

    def strike(self) -> str:
        """Return what happened. Raises FaultNotProven, NotReached or NotApplicable."""
        raise NotImplementedError

    def heal(self) -> None:
        """Wait for as long as the fault is to last, and end it. It may add to `proof`."""

    def cancel(self) -> None:
        """Undo at once whatever is still armed or in force."""
        self._undo.close()

    def gate(self, intake: Intake, gate: Callable[[Collection[str]], None]) -> None:
        """Until `cancel`, each request through the proxies of this intake waits for `gate`."""
        self._undo.enter_context(intake.gated(gate))

    def expose(self) -> None:
        """Put data at risk. A fault that has a lead-in inherits the risk, and loses no time."""
        self.at_risk = self.lead.at_risk if self.lead else self.trial.subject.expose()

    def trigger(self) -> None:
        self.at, self.triggered = self.trial.folder.now(), True
        self.trial.subject.was_struck = True
        self.trial.subject.mark(f"The fault {self.fault} strikes.")

    def last_for(self, seconds: float) -> None:
        """Wait until so long after it struck."""
        left = self.at + seconds - self.trial.folder.now()
        self.wait.rest(f"the end of {self.fault}", left)
