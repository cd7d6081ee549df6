"""The log and the armed faults, which all of a proxy's connections share."""

import time
from collections import Counter, deque
from threading import Lock

from rig.faults.wire.conversation import Call
from rig.faults.wire.fault import WireFault
from rig.faults.wire.request import ERRORS, Action, Request, Role
from rig.faults.wire.sequence import Sequence

LOG_LIMIT = 100_000
_LASTING = (Action.LATE, Action.HOLD, Action.LATENCY, Action.BLACK_HOLE, Action.OUTAGE)
_NEEDS_THE_SERVER = (*ERRORS, Action.KILL_AFTER, Action.DROP_REPLY)
"""Each claims that the server ran the request, or would have."""


class Board:
    def __init__(self, resource: str, sequence: Sequence) -> None:
        self.lock = Lock()
        self.log: deque[Request] = deque(maxlen=LOG_LIMIT)
        self.counts: Counter[str] = Counter()
        self.connections = 0
        self.unreadable: str | None = None
        self.impairments: tuple[WireFault, ...] = ()
        self._prefix = f"{resource}."
        self._sequence = sequence
        self._number = 0
        self._armed: list[WireFault] = []
        self._lasting: list[WireFault] = []
        self._outage: WireFault | None = None

    def clear(self) -> None:
        with self.lock:
            self.log.clear()
            self.counts.clear()
            self.connections = self._number = 0

    def arm(self, fault: WireFault) -> None:
        with self.lock:
            self._armed.append(fault)

    def disarm(self) -> None:
        with self.lock:
            for fault in self._armed:
                fault.miss(f"it was disarmed after {fault.seen} came")
            for fault in self._lasting:
                fault.cancel()
            self._armed, self._lasting, self.impairments = [], [], ()

    def record(
        self, call: Call, connection: int, *, on_disk: bool = False, divisible: bool = False
    ) -> WireFault | None:
        """Log a request, and return the fault that is due to hit it, if any."""
        name = self._prefix + call.operation
        with self.lock:
            nth = self.counts[name] = self.counts[name] + 1
            number = 0
            if call.role is not Role.BACKGROUND:
                number = self._number = self._number + 1
            request = Request(
                name=name,
                nth=nth,
                number=number,
                connection=connection,
                time=time.time(),
                role=call.role,
                refusable=call.refusable,
                contended=call.refusable and call.contended,
                touches="+".join(sorted({*call.touches})),
                lasting=call.role is Role.COMMIT or call.lingers,
                on_disk=on_disk,
                divisible=divisible,
                fails_after=call.fails_after,
                special_errors=call.special_errors,
            )
            request = self._sequence.place(request)
            self.log.append(request)
            if self._outage and number and not self._outage.over:
                return self._outage
            return self._due(request, bool(call.refusal)) if self._armed else None

    def _due(self, request: Request, is_refused: bool) -> WireFault | None:
        due = None
        for fault in list(self._armed):
            if fault.released.is_set():
                self._armed.remove(fault)
                fault.miss(f"it was released after {fault.seen} came")
            elif is_refused and fault.action in _NEEDS_THE_SERVER:
                continue  # An earlier error has doomed this request, so the fault takes the next.
            # A `when` that says yes counts on the fault to fire, so a taken request is not offered.
            elif not (due and fault.when) and fault.matches(request):
                fault.seen += 1
                if due is None and fault.seen >= fault.nth:
                    due = fault
        if due:
            due.request = request
            self._armed.remove(due)
            self._lasting = [fault for fault in self._lasting if not fault.released.is_set()]
            if due.action in _LASTING:
                self._lasting.append(due)
            if due.action is Action.OUTAGE:
                self._outage = due
        return due

    def impair(self, fault: WireFault) -> None:
        fault.prove()
        with self.lock:
            current = [other for other in self.impairments if not other.released.is_set()]
            self.impairments = (*current, fault)

    def endure(self, towards_server: bool) -> None:
        """Wait for as long as the latency and the black holes in force delay a delivery."""
        for fault in self.impairments:
            if fault.action is Action.LATENCY:
                if towards_server:
                    fault.released.wait(fault.seconds)
            elif fault.seconds and fault.fired_at:
                fault.released.wait(fault.fired_at + fault.seconds - time.time())
            else:
                fault.released.wait()
