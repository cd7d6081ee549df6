"""Faults aimed at named steps of the engine's protocol."""

import os
import signal
import threading
import time
from collections import Counter
from typing import Any

from rig.faults.fault import POINTS, Fault
from rig.faults.journal import Journal

EXIT_CODE = 72


class InjectedFault(Exception):
    """What the action `throw` raises."""


class FaultPlan:
    """The faults armed in one process. Each is journalled as `armed`, and then as `fired`.

    A hit at which no output is at risk does not count, so a fault never lands on an empty
    transaction. `exit` ends the process with `EXIT_CODE`, `delay` takes the fault's `seconds`, and
    `freeze` stops the process until it is sent SIGCONT.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._faults: list[Fault] = []
        self._hits: Counter[str] = Counter()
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
            aimed = [fault for fault in self._faults if fault.target == point]
            self._hits.update(fault.id for fault in aimed)
            due = [fault for fault in aimed if fault.nth in (None, self._hits[fault.id])]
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
        self._journal.record(kind, id=fault.id, point=fault.target, action=fault.action, **details)
