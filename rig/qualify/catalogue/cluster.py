"""Faults that are aimed at the reference cluster. The engine's journal is their proof.

The scripts are imported only as they run, since they need Kafka's driver and `rig report` does not.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, cast

from rig.connector import CommittingSink
from rig.faults.processes import FaultNotProven
from rig.qualify.catalogue.family import Aim, Family
from rig.qualify.cluster.proof import proof
from rig.qualify.trial.subject import Stop
from rig.verdict import Verdict

if TYPE_CHECKING:
    from rig.qualify.campaign.subject import CampaignCluster
    from rig.qualify.cluster.controls import Controls
    from rig.qualify.cluster.subject import ReferenceCluster
    from rig.qualify.scenarios.subject import ScenarioCluster


class Scripted(Family):
    """The script need not wait for the recovery, but it must leave nothing frozen or armed."""

    subjects: ClassVar[tuple[str, ...]] = ("cluster",)
    aims: ClassVar[tuple[Aim, ...]] = (Aim.RESOURCE,)
    weights: ClassVar[Mapping[str, float]] = {}

    @classmethod
    def targets(cls, sink: CommittingSink, stores: Sequence[str]) -> Mapping[str, float]:
        return cls.weights

    def script(self, run: Controls) -> None:
        raise NotImplementedError

    def strike(self) -> str:
        subject = cast("ReferenceCluster", self.trial.subject)
        self.expose()
        self.trigger()
        try:
            with subject.script(f"The job did not recover from {self.fault}") as run:
                self.script(run)
        except FaultNotProven as error:
            self.proof = subject.redact(str(error))
            # It may have left a process frozen, which would pass for a stall if the trial went on.
            text = f"The fault {self.fault} did not fire: {self.proof}"
            raise Stop(Verdict.INCONCLUSIVE, text) from None
        except Stop:
            self.proof = proof(subject.journal.events)
            self.fired = bool(self.proof)
            raise
        return self.story(proof(subject.journal.events))

    def story(self, seen: str) -> str:
        if not seen:
            raise FaultNotProven("it left no trace")
        return seen

    def a_worker(self, run: Controls) -> str:
        return self.trial.chance.choice(run.cluster.names[1:])


class ScenarioScript(Scripted):
    """The one fault of a recovery scenario."""

    name, subjects, aims = "scenario", ("scenario",), (Aim.NOTHING,)

    def script(self, run: Controls) -> None:
        cast("ScenarioCluster", self.trial.subject).scenario.script(run)

    def story(self, seen: str) -> str:
        """It may break the job in ways of its own, which its pins then have to prove."""
        return seen or "its script ran to the end"


class _AtPoint(Scripted):
    aims = (Aim.SITE,)

    def script(self, run: Controls) -> None:
        point = self.fault.target
        victim = "coordinator" if point.startswith("coordinator.") else self.a_worker(run)
        run.inject(victim, point, self.name)


class Exit(_AtPoint):
    name = "exit"

    @classmethod
    def targets(cls, sink: CommittingSink, stores: Sequence[str]) -> Mapping[str, float]:
        from rig.engine.replay import ResolvingSink
        from rig.qualify.scenarios.matrix import MATRIX, RECEIPT_POINT

        others = (
            "checkpoint.before_write",
            "checkpoint.after_write",
            "coordinator.before_confirmed_marker",
        )
        has_receipts = isinstance(sink, ResolvingSink)
        return {point: 4 for point in (*MATRIX, *others) if has_receipts or point != RECEIPT_POINT}


class Throw(_AtPoint):
    name = "throw"
    weights: ClassVar = {"checkpoint.before_write": 2, "sink.before_commit": 2}


class KillNodes(Scripted):
    name = "kill"
    weights: ClassVar = {"worker": 12, "coordinator": 8, "all": 3}

    def script(self, run: Controls) -> None:
        everyone = run.cluster.names
        victims = {"worker": [self.a_worker(run)], "coordinator": ["coordinator"], "all": everyone}
        # Or it would always come at the same step, just after a confirmation.
        delay = self.trial.chance.uniform(0, 2 * run.cluster.job.interval)
        self.wait.rest("a random moment", delay)
        for name in victims[self.fault.target]:
            run.cluster[name].kill()


class ZombieNode(Scripted):
    name = "zombie"
    weights: ClassVar = {"worker": 2, "coordinator": 2}

    def script(self, run: Controls) -> None:
        from rig.qualify.scenarios import general

        scenarios = {"worker": general.zombie_worker, "coordinator": general.deposed_coordinator}
        scenarios[self.fault.target].script(run)


class Cascade(Scripted):
    name = "cascade"
    weights: ClassVar = {"drain": 2, "commit": 2, "marker": 2}

    def script(self, run: Controls) -> None:
        from rig.qualify.scenarios import general

        match self.fault.target:
            case "drain":
                general.storm(run)
            case "commit":
                general.cascading_worker_loss.script(run)
            case "marker":
                general.repeated_completed_marker.script(run)


class Rescale(Scripted):
    """The job comes back from a crash at another parallelism, with commits pending."""

    name = "rescale"
    weights: ClassVar = {"job": 3}

    def script(self, run: Controls) -> None:
        others = [number for number in (2, 3, 4) if number != run.cluster.job.parallelism]
        parallelism = self.trial.chance.choice(others)
        run.inject("coordinator", "coordinator.after_completed_marker")
        run.cluster.rescale(parallelism)
        run.recover(1)
        run.wait("deployed", parallelism=parallelism)


class Fence(Scripted):
    name = "fence"

    @classmethod
    def targets(cls, sink: CommittingSink, stores: Sequence[str]) -> Mapping[str, float]:
        from rig.adapters.kafka.two_phase import KafkaTwoPhaseSink

        return {"uncommitted": 3, "unreceipted": 3} if isinstance(sink, KafkaTwoPhaseSink) else {}

    def script(self, run: Controls) -> None:
        from rig.qualify.scenarios import kafka_2pc

        scenarios = {
            "uncommitted": kafka_2pc.fenced_partial_commit,
            "unreceipted": kafka_2pc.fenced_in_the_ack_window,
        }
        scenarios[self.fault.target].script(run)


class OnTheWire(Scripted):
    """It is aimed at the sink's connections to a store."""

    weight: ClassVar[float] = 1
    seconds: ClassVar[float | None] = None

    @classmethod
    def targets(cls, sink: CommittingSink, stores: Sequence[str]) -> Mapping[str, float]:
        return dict.fromkeys(stores, cls.weight)

    def requests(self) -> Sequence[str]:
        return ["*"]

    def script(self, run: Controls) -> None:
        for request in self.requests():
            self._hit(run, request)

    def _hit(self, run: Controls, request: str) -> None:
        if not (proxy := self.trial.subject.namespaces[self.fault.target].proxy):
            raise FaultNotProven(f"{self.fault.target} has no proxy")
        wire = proxy.arm(request, self.name, seconds=self.seconds)
        try:
            run.until(lambda: wire.wait(0), f"{self.name} at {request} to fire")
        except TimeoutError:
            raise FaultNotProven(str(wire)) from None
        run.journal.record("wire_fault", story=str(wire))
        run.progress()
        wire.release()


class DropSinkReplies(OnTheWire):
    """The sink loses the answer to each kind of write in turn."""

    name, weight = "drop-reply", 3

    def requests(self) -> Sequence[str]:
        return cast("CampaignCluster", self.trial.subject).routine_writes()[self.fault.target]


class SinkLatency(OnTheWire):
    name, seconds = "latency", 0.05


class SinkBlackHole(OnTheWire):
    name, seconds = "black-hole", 1
