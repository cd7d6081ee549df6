"""The verbs with which a script breaks a running job."""

from collections.abc import Callable
from typing import Any

from rig.engine.cluster.processes import Cluster
from rig.faults import EXIT_CODE, Event, Fault
from rig.faults.processes import FaultNotProven
from rig.qualify.trial.waiter import Waiter
from rig.servers import Namespace

RECOVERY_CHECKPOINTS = 3
"""A job has recovered once so many checkpoints with output are confirmed."""


class Controls:
    """Each verb returns once it has had its effect, so a script's order is the order of events."""

    def __init__(
        self, cluster: Cluster, kafka: Namespace, sink: Any, waiter: Waiter, timeout: float
    ) -> None:
        self.cluster = cluster
        self.journal = cluster.journal
        self.kafka = kafka
        self.sink = sink
        """An unopened instance of the sink under test."""
        self._waiter, self._timeout = waiter, timeout

    def arm(self, process: str, point: str, action: str = "exit", **options: Any) -> Fault:
        return self.cluster.arm(process, Fault(point, action, **options), self._timeout)

    def fired(self, fault: Fault) -> Event:
        """Wait for a fault to fire, and for its process to exit or freeze if it should."""
        try:
            found = self.until(lambda: self.journal.find("fired", id=fault.id), f"{fault} to fire")
        except TimeoutError as error:
            raise FaultNotProven(str(error)) from None
        process = self.cluster[found[0]["by"]]
        if fault.action == "exit":
            self.until(lambda: process.exit_code == EXIT_CODE, f"{process.name} to exit")
        if fault.action == "freeze":
            self.until(lambda: process.frozen, f"{process.name} to freeze")
        return found[0]

    def inject(self, process: str, point: str, action: str = "exit") -> Event:
        return self.fired(self.arm(process, point, action))

    def recover(self, checkpoints: int = RECOVERY_CHECKPOINTS) -> None:
        """Replace whatever has died, and wait for checkpoints that publish output."""
        since = len(self.journal.events)
        if self.cluster.revive():
            self.wait("deployed", since)
        self.progress(checkpoints)

    def progress(self, checkpoints: int = 1) -> None:
        since = len(self.journal.events)
        self.until(
            lambda: len(self.journal.find("confirmed", since, records=bool)) >= checkpoints,
            f"{checkpoints} more confirmed checkpoints with output",
        )

    def wait(self, kind: str, since: int = 0, **fields: Any) -> Event:
        what = f"a {kind!r} event"
        return self.until(lambda: self.journal.find(kind, since, **fields), what)[0]

    def until[T](self, condition: Callable[[], T | None], what: str) -> T:
        """Return the first result of `condition` that is true, or raise TimeoutError."""
        result: T | None = None

        def holds() -> T | None:
            nonlocal result
            return (result := condition())

        self._waiter.until(what, holds, self._timeout)
        if not result:
            raise TimeoutError(f"Waited {self._timeout:g} s for {what}.")
        return result
