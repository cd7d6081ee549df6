"""A fault as a value, and its one spelling.

    ACTION[:TARGET][@N]        kill-after:postgres.COMMIT/orders@2
    ACTION:SITE..SITE[@N]      kill-between:postgres.COMMIT/orders..kafka.OffsetCommit/input
    FAULT~FAULT                the second strikes while the first lasts, or in the recovery from it

What each action does, and what it may be aimed at, is in `rig.qualify.catalogue`.
"""

import re
import secrets
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Self

POINTS = (
    "coordinator.before_trigger",
    "sink.before_prepare",
    "sink.after_prepare",
    "checkpoint.before_write",
    "checkpoint.after_write",
    "coordinator.before_completed_marker",
    "coordinator.after_completed_marker",
    "sink.before_commit",
    "sink.between_commit_and_receipt",
    "sink.after_external_commit",
    "coordinator.before_confirmed_marker",
    "worker.before_drain",
    "coordinator.before_resolution",
)
"""The named steps of the reference engine, in the order of a checkpoint and then of a recovery."""
POINT_ACTIONS = ("exit", "throw", "delay", "freeze")

_SPELLING = re.compile(
    r"(?P<action>[a-z-]+)(?::(?:(?P<after>[^@]+?)\.\.)?(?P<target>[^@]+))?(?:@(?P<nth>[1-9]\d{0,5}))?"
)
_OTHER_NAMES = {
    "pause": "server-pause",
    "restart": "server-restart",
    "recovery-kill": "kill~kill-after",
    "cold-kill": "start~kill-after",
    "cold-error": "start~error",
}
"""The manual shows these too."""


@dataclass(frozen=True, slots=True)
class Fault:
    """Does `action` on the `nth` time that `target` is reached, or every time if `nth` is None.

    The target is a site, a point of the reference engine, a resource, a kind of process, or empty.
    """

    target: str
    action: str = "exit"
    nth: int | None = 1
    seconds: float = 0
    """How long a `delay` takes."""
    _: KW_ONLY
    after: str = ""
    """The site that must have come before the target. The two make a window."""
    lead: Fault | None = None
    """The fault that must strike first, to bring the target about."""
    id: str = field(default_factory=lambda: secrets.token_hex(4), compare=False, repr=False)
    """Tells equal faults apart in the engine's journal."""

    def __post_init__(self) -> None:
        if self.action in POINT_ACTIONS and self.target not in POINTS:
            points = ", ".join(POINTS)
            raise ValueError(f"No point is called {self.target!r}; choose from {points}.")
        if self.target in POINTS and self.action not in POINT_ACTIONS:
            actions = ", ".join(POINT_ACTIONS)
            raise ValueError(f"No action is called {self.action!r}; choose from {actions}.")
        if self.nth is not None and self.nth < 1:
            raise ValueError(f"Hits are counted from 1, so nth cannot be {self.nth}.")
        if (self.action == "delay") != (self.seconds > 0):
            raise ValueError("Give `seconds` above zero to a delay, and to no other action.")

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError if the text is not in the grammar."""
        fault = None
        for link in "~".join(map(usual_name, text.split("~"))).split("~"):
            if not (found := _SPELLING.fullmatch(link)):
                raise ValueError(f"{text!r} is not a fault, such as kill-after:postgres.COMMIT.")
            parts = found.groupdict("")
            nth = int(parts["nth"] or 1)
            fault = cls(parts["target"], parts["action"], nth, after=parts["after"], lead=fault)
        assert fault
        return fault

    @property
    def chain(self) -> list[Fault]:
        """Its lead-ins in the order in which they strike, and then itself."""
        return [*(self.lead.chain if self.lead else ()), self]

    @property
    def resource(self) -> str:
        """The resource that the target is, or belongs to."""
        return self.target.partition(".")[0]

    def led_by(self, lead: Fault | None) -> Self:
        return replace(self, lead=lead)

    def __str__(self) -> str:
        text = f"{self.lead}~{self.action}" if self.lead else self.action
        if self.target:
            text += f":{self.after}..{self.target}" if self.after else f":{self.target}"
        return text if self.nth in (1, None) else f"{text}@{self.nth}"


def usual_name(link: str) -> str:
    """Respell a fault or a family that is given by another of its names."""
    action, colon, rest = link.partition(":")
    return _OTHER_NAMES.get(action, action) + colon + rest
