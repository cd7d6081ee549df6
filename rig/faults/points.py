"""Faults aimed at named steps of the engine's protocol."""

import os
import secrets
import signal
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from rig.faults.journal import Journal

EXIT_CODE = 72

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
"""In the order of a checkpoint, and then of a recovery."""

Action = Literal["exit", "throw", "delay", "freeze"]


class InjectedFault(Exception):
    """What the action `throw` raises."""


@dataclass(frozen=True, slots=True)
class Fault:
    """Acts on the `nth` hit of `point` after it is armed, or on every hit if `nth` is None.

    A hit at which no output is at risk does not count, so a fault never lands on an empty
    transaction. `exit` ends the process with `EXIT_CODE`, `delay` takes `seconds`, and `freeze`
    stops the process until it is sent SIGCONT.
    """

    point: str
    action: Action = "exit"
    nth: int | None = 1
    seconds: float = 0
    id: str = field(default_factory=lambda: secrets.token_hex(4), kw_only=True)
    """Names this fault in the journal."""

    def __post_init__(self) -> None:
        if self.point not in POINTS:
            raise ValueError(f"No point is called {self.point!r}; choose from {', '.join(POINTS)}.")
        if self.action not in get_args(Action):
            actions = ", ".join(get_args(Action))
            raise ValueError(f"No action is called {self.action!r}; choose from {actions}.")
        if self.nth is not None and self.nth < 1:
            raise ValueError(f"Hits are counted from 1, so nth cannot be {self.nth}.")
        if (self.action == "delay") != (self.seconds > 0):
            raise ValueError("Give `seconds` above zero to a delay, and to no other action.")

    def __str__(self) -> str:
        return f"{self.action} at {self.point}"


class FaultPlan:
    """The faults armed in one process. Each is journalled as `armed`, and then as `fired`."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._faults: list[Fault] = []
        self._hits: Counter[Fault] = Counter()
        self._lock = threading.Lock()

    def arm(self, fault: Fault) -> None:
        with self._lock:
            self._faults.append(fault)
            self._record("armed", fault)

    def reach(self, point: str, **details: Any) -> None:
        """The detail `at_risk`, where a point has it, counts the records that hang on this step."""
        if point not in POINTS:
            raise ValueError(f"{point!r} is not among the fault points.")
        if details.get("at_risk") == 0:
            return
        with self._lock:
            aimed = [fault for fault in self._faults if fault.point == point]
            self._hits.update(aimed)
            due = [fault for fault in aimed if fault.nth in (None, self._hits[fault])]
        for fault in due:
            self._record("fired", fault, **details)
            if fault.action == "exit":
                os._exit(EXIT_CODE)
            if fault.action == "throw":
                raise InjectedFault(f"Injected at {point}.")
            if fault.action == "freeze":
                signal.raise_signal(signal.SIGSTOP)  # Sent to this thread, which goes no further.
            time.sleep(fault.seconds)

    def _record(self, kind: str, fault: Fault, **details: Any) -> None:
        self._journal.record(kind, id=fault.id, point=fault.point, action=fault.action, **details)
