"""Ways to break a running job, each of which leaves proof that it fired.

Signals and server faults are in `rig.faults.processes`, and network faults in `rig.faults.wire`.
"""

from rig.faults.fault import POINTS, Fault
from rig.faults.journal import Event, Journal, select
from rig.faults.points import EXIT_CODE, FaultPlan, InjectedFault
from rig.waiting import wait_for

__all__ = [
    "EXIT_CODE",
    "POINTS",
    "Event",
    "Fault",
    "FaultPlan",
    "InjectedFault",
    "Journal",
    "select",
    "wait_for",
]
