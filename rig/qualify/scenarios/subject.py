"""The reference cluster under a scenario, which holds the whole journal to its pins."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from rig.adapters.kafka.source import KafkaSource
from rig.connector import Capabilities, Guarantee, analyse
from rig.contracts import SinkSubject
from rig.engine.replay import ResolvingSink
from rig.faults import Event, select
from rig.oracle import WindowSum
from rig.qualify.cluster.subject import ClusterSpec, ReferenceCluster
from rig.qualify.record.folder import Folder
from rig.qualify.scenarios.pins import seen, unmet
from rig.servers import Namespace
from rig.verdict import Verdict

if TYPE_CHECKING:
    from rig.qualify.scenarios.scenario import Scenario

_EVERY_SUBTASK_WRITES = seen("confirmed", writers=4)


class ScenarioCluster(ReferenceCluster):
    def __init__(
        self,
        scenario: Scenario,
        spec: ClusterSpec,
        sink: SinkSubject,
        namespaces: Mapping[str, Namespace],
        folder: Folder,
    ) -> None:
        super().__init__(spec, sink, namespaces, folder)
        self.scenario = scenario

    def await_first_output(self) -> None:
        if not self.spec.armed:  # Faults that it starts with may hold the first output back.
            with self.script("The job never started") as run:
                run.progress()

    def stop(self, settle: bool) -> None:
        super().stop(settle)
        pins = [_EVERY_SUBTASK_WRITES, *self.scenario.pins]
        for doubt in unmet(pins, self.journal.events) if settle else ():
            self.record_problem(Verdict.INCONCLUSIVE, doubt)

    def allowed_repeats(self) -> int:
        """If the analyser allows repeats, they are what was committed of a checkpoint given up."""
        events = self.journal.events
        recoverable = not isinstance(self.controls.sink, ResolvingSink)
        claim = Capabilities("sink", Guarantee.EXACTLY_ONCE, commit_recoverable=recoverable)
        timed = isinstance(self.spec.workload, WindowSum)
        analysis = analyse([KafkaSource.capabilities], [claim], timed_output=timed)
        return 0 if analysis.guarantee is Guarantee.EXACTLY_ONCE else _rows_given_up(events)


def _rows_given_up(events: list[Event]) -> int:
    given_up = {event["checkpoint"] for event in select(events, "fell_back")}
    committed = select(events, "resolved", checkpoint=given_up.__contains__)
    return sum({(e["checkpoint"], e["subtask"]): e["records"] for e in committed}.values())
