"""Declares a scenario, runs it, and judges it."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from rig.adapters.kafka.input import Input
from rig.adapters.kafka.source import KafkaSource
from rig.connector import Capabilities, CommittingSink, Guarantee, analyse
from rig.contracts import SinkSubject
from rig.engine.cluster.job import Job
from rig.engine.cluster.processes import Cluster
from rig.engine.replay import ResolvingSink
from rig.faults import Event, Fault, select
from rig.faults.processes import FaultNotProven
from rig.oracle import Comparison, Feed, WindowSum, Workload
from rig.qualify.scenarios.feeder import EventFeeder
from rig.qualify.scenarios.pins import Pin, seen
from rig.qualify.scenarios.pipeline import pipeline
from rig.qualify.scenarios.run import NoRecovery, Run
from rig.qualify.subjects import committing_sink, left_behind, rows
from rig.servers import Namespace
from rig.servers.recipes.kafka import KafkaNamespace
from rig.verdict import Verdict

# Ten windows close every second, and each has events for every subtask.
_FEED = Feed(accounts=20, partitions=4, step_ms=10)
_RATE = 1000
_WINDOW_SUM = WindowSum(window_ms=1000)
_EVERY_SUBTASK_WRITES = seen("confirmed", writers=4)
_EVENTS_SHOWN = 40

Script = Callable[[Run], None]


@dataclass(repr=False)
class Outcome:
    """True if the scenario passed. It prints as the reasons, and the end of the journal."""

    failures: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """Why the run proves less than it set out to."""
    comparison: Comparison | None = None
    events: list[Event] = field(default_factory=list)
    directory: Path | None = None

    @property
    def verdict(self) -> Verdict:
        if self.failures:
            return Verdict.FAIL
        return Verdict.INCONCLUSIVE if self.doubts or self.comparison is None else Verdict.PASS

    def __bool__(self) -> bool:
        return self.verdict is Verdict.PASS

    def __repr__(self) -> str:
        return f"<{self.verdict}>"

    def __str__(self) -> str:
        steps = [event for event in self.events if event["kind"] not in ("completed", "confirmed")]
        lines = [f"The journal and logs are in {self.directory}. Besides checkpoints, it ends:"]
        for event in steps[-_EVENTS_SHOWN:]:
            fields = {k: v for k, v in event.items() if k not in ("time", "pid", "version")}
            when, who, kind = event["time"] - steps[0]["time"], fields.pop("by"), fields.pop("kind")
            lines.append(f"{when:7.2f} s  {who}: {kind} {json.dumps(fields)}")
        return "\n".join([self.verdict, *self.failures, *self.doubts, *lines])


@dataclass(frozen=True, slots=True)
class Scenario:
    """Four partitions feed a job at parallelism four on two workers, while `script` attacks it."""

    name: str
    script: Script
    pins: Sequence[Pin] = ()
    _: KW_ONLY
    workload: Workload = _WINDOW_SUM
    from_the_start: Mapping[str, Sequence[Fault]] = field(default_factory=dict)
    """Faults armed as the processes start. With none, `script` waits for the first output."""
    disrupts_kafka: bool = False
    sink_options: Mapping[str, Any] = field(default_factory=dict)
    """Keyword arguments for the subject's `create`."""

    def run(
        self,
        subject: SinkSubject,
        kafka: KafkaNamespace,
        directory: Path,
        *,
        stores: Sequence[Namespace] = (),
        prelude: Callable[[], None] | None = None,
        timeout: float = 90,
    ) -> Outcome:
        """Nothing may be left staged in `stores`. Every process calls `prelude` as it starts.

        `timeout` bounds each wait.
        """
        if self.disrupts_kafka:
            # Now, because waiting for other tests in mid-scenario could time a transaction out.
            kafka.server.gate.seize()
        create = partial(subject.create, **self.sink_options)
        sink = committing_sink(subject, **self.sink_options)
        (source := Input(kafka, _FEED.partitions)).create()
        url, topic = kafka.direct_url, source.name
        dag = pipeline(self.workload, url, topic, _FEED.partitions, create)
        job = Job(dag, directory, name=kafka.name, restarts=5)
        cluster, outcome = Cluster(job, self.from_the_start, prelude), Outcome(directory=directory)
        try:
            with cluster, EventFeeder(source, _FEED, _RATE) as feeder:
                run = Run(cluster, kafka, sink, timeout)
                if not self.from_the_start:
                    run.progress()
                self.script(run)
                run.finish(feeder)
            outcome.events = cluster.journal.events
            outcome.failures += left_behind(subject, stores)
            self._judge(outcome, subject, sink, feeder.count)
        except (NoRecovery, TimeoutError) as error:
            outcome.failures.append(str(error))
        except (FaultNotProven, ConnectionError) as error:
            outcome.doubts.append(str(error))
        outcome.events = cluster.journal.events
        return outcome

    def _judge(
        self, outcome: Outcome, subject: SinkSubject, sink: CommittingSink, count: int
    ) -> None:
        events = outcome.events
        found = outcome.comparison = self.workload.judge(_FEED, count, rows(subject))
        only_repeats = not any(n for kind, n in found.defects.items() if kind != "duplicate")
        excess = found.observed_rows - found.expected_rows
        if not found.exact and not (only_repeats and 0 < excess <= self._allowance(sink, events)):
            outcome.failures.append(str(found))
        for armed in select(events, "armed"):
            if not select(events, "fired", id=armed["id"]):
                outcome.doubts.append(f"{armed['action']} at {armed['point']} never fired.")
        pins = [_EVERY_SUBTASK_WRITES, *self.pins]
        outcome.doubts += [f"Not so: {pin.claim}." for pin in pins if not pin.holds(events)]

    def _allowance(self, sink: CommittingSink, events: list[Event]) -> int:
        """If the analyser allows repeats, they are what was committed of a checkpoint given up."""
        recoverable = not isinstance(sink, ResolvingSink)
        claim = Capabilities("sink", Guarantee.EXACTLY_ONCE, commit_recoverable=recoverable)
        timed = isinstance(self.workload, WindowSum)
        analysis = analyse([KafkaSource.capabilities], [claim], timed_output=timed)
        if analysis.guarantee is Guarantee.EXACTLY_ONCE:
            return 0
        given_up = {event["checkpoint"] for event in select(events, "fell_back")}
        committed = select(events, "resolved", checkpoint=given_up.__contains__)
        return sum({(e["checkpoint"], e["subtask"]): e["records"] for e in committed}.values())


def scenario(*pins: Pin, **options: Any) -> Callable[[Script], Scenario]:
    """Turn a script into a `Scenario` of the same name."""
    return lambda script: Scenario(script.__name__, script, pins, **options)
