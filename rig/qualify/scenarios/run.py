"""A job under continuous input, and the verbs with which a scenario attacks it."""

from collections.abc import Callable
from typing import Any, TypeVar

from rig.engine.cluster.processes import Cluster
from rig.faults import EXIT_CODE, Event, Fault, wait_for
from rig.faults.processes import FaultNotProven
from rig.qualify.scenarios.feeder import EventFeeder
from rig.servers import Namespace

_T = TypeVar("_T")


class NoRecovery(Exception):
    """The job ended, or did not do what it had to by the deadline."""


class Run:
    """Each verb returns once it has had its effect, so a script's order is the order of events."""

    def __init__(self, cluster: Cluster, kafka: Namespace, sink: Any, timeout: float) -> None:
        self.cluster = cluster
        self.journal = cluster.journal
        self.kafka = kafka
        self.sink = sink
        """An unopened instance of the sink under test."""
        self._timeout = timeout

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

    def recover(self, checkpoints: int = 3) -> None:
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

    def finish(self, feeder: EventFeeder) -> None:
        """End the input, and wait until all of its output is confirmed."""
        end = feeder.close_windows()
        self.until(
            lambda: self.journal.find("confirmed", watermark=lambda watermark: watermark >= end),
            "the last of the output to be confirmed",
        )

    def wait(self, kind: str, since: int = 0, **fields: Any) -> Event:
        what = f"a {kind!r} event"
        return self.until(lambda: self.journal.find(kind, since, **fields), what)[0]

    def until(self, condition: Callable[[], _T | None], what: str) -> _T:
        """Raises TimeoutError at the deadline, and NoRecovery as soon as the job is beyond hope."""

        def checked() -> _T | None:
            codes = {name: self.cluster[name].exit_code for name in self.cluster.names}
            for ended in self.journal.find("ended"):
                raise NoRecovery(f"The job gave up: {ended['errors']}")
            for name, code in codes.items():
                if code not in (None, EXIT_CODE) and not self._killed(name):
                    raise NoRecovery(f"{name} ended by itself, with code {code}.")
            return condition()

        return wait_for(checked, what, self._timeout)

    def _killed(self, name: str) -> bool:
        return bool(self.journal.find("killed", process_id=self.cluster[name].pid))
