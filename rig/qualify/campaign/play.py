"""The course of a campaign, recorded as it goes."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random
from threading import Event
from typing import cast

from rig.adapters.kafka.input import Input
from rig.contracts import SinkSubject
from rig.engine.cluster.job import Job
from rig.engine.cluster.processes import Cluster
from rig.faults.processes import FaultNotProven
from rig.oracle import Feed, WindowSum
from rig.qualify.campaign.attacks import Attack, obstacle, schedule
from rig.qualify.campaign.options import Options
from rig.qualify.campaign.proof import ended, proof, recovery
from rig.qualify.campaign.soak import Soak
from rig.qualify.record.folder import Folder
from rig.qualify.record.history import Ending, FaultRecord, Problem, Uncovered
from rig.qualify.scenarios.feeder import EventFeeder
from rig.qualify.scenarios.pipeline import pipeline
from rig.qualify.scenarios.run import NoRecovery
from rig.qualify.subjects import committing_sink, left_behind, rows
from rig.servers import Namespace
from rig.servers.recipes.kafka import KafkaNamespace
from rig.verdict import Verdict

WORKLOAD = WindowSum()
_FALSE_STARTS = 5


class NeverStarted(Exception):
    """The job published nothing, though no fault had been injected."""


@dataclass(frozen=True)
class Play:
    subject: SinkSubject
    namespaces: Mapping[str, Namespace]
    options: Options
    folder: Folder
    stop: Event

    def run(self, attacks: list[Attack]) -> None:
        folder, subject = self.folder, self.subject
        kafka, feed = cast(KafkaNamespace, self.namespaces["kafka"]), cast(Feed, folder.setup.feed)
        folder.phase("starting the job")
        (source := Input(kafka, feed.partitions)).create()
        url, topic = kafka.direct_url, source.name
        dag = pipeline(WORKLOAD, url, topic, feed.partitions, subject.create)
        # An outage makes the job fail over and over, so only the deadline can give up on it.
        job = Job(dag, folder.path / "job", name=kafka.name, restarts=None)
        sink, deadline = committing_sink(subject), self.options.deadline
        with Cluster(job) as cluster, EventFeeder(source, feed, self.options.rate) as feeder:
            run = Soak(cluster, self.namespaces, sink, feeder, folder, deadline)
            _await_output(run)
            if possible := self._possible(attacks, run):
                self._attack(run, possible, feeder)
            folder.phase("letting the job finish")
            with _recovering(run, "The job did not finish"):
                _reopen(run)
                run.finish(feeder)
            run.sample()
        folder.phase("reading the output")
        for left in left_behind(subject, self.namespaces.values()):
            folder.record(Problem(folder.now(), Verdict.FAIL, left))
        folder.save_rows(folder.observed, rows(subject))
        folder.record(Ending(folder.now(), feeder.count, complete=True))

    def _possible(self, attacks: list[Attack], run: Soak) -> list[Attack]:
        with _recovering(run, "The job stalled with no fault"):
            run.watch()
        obstacles = {attack.name: why for attack in attacks if (why := obstacle(attack, run))}
        for name, why in obstacles.items():
            self.folder.record(Uncovered(name, why))
        return [attack for attack in attacks if attack.name not in obstacles]

    def _attack(self, run: Soak, attacks: list[Attack], feeder: EventFeeder) -> None:
        folder, options = self.folder, self.options
        folder.phase("trying each kind of fault")
        for done, attack in enumerate(schedule(attacks, Random(options.seed))):
            long_enough = feeder.count >= options.events and folder.now() >= options.duration
            if long_enough and done >= max(options.faults, len(attacks)):
                return
            if done == len(attacks):
                folder.phase("drawing faults at random")
            run.idle(run.random.uniform(0, 2 * options.gap), unless=self.stop.is_set)
            if self.stop.is_set():
                folder.record(Problem(folder.now(), Verdict.INCONCLUSIVE, "It was stopped early."))
                return
            self._strike(done + 1, attack, run)

    def _strike(self, number: int, attack: Attack, run: Soak) -> None:
        run.forget()
        at, began, at_risk, trouble = self.folder.now(), time.time(), run.in_flight > 0, ""
        try:
            with _recovering(run, f"The job did not recover from {attack.name}"):
                attack.script(run)
        except FaultNotProven as error:
            trouble = str(error)
            raise
        finally:
            events = run.journal.events
            record = FaultRecord(
                number=number,
                at=at,
                name=attack.name,
                kind=attack.kind,
                target=attack.target,
                fired=bool(proof(events)) and not trouble,
                at_risk=at_risk,
                proof=trouble or proof(events) or "it left no trace",
                trial=1,
                recovery=recovery(events),
                lasted=round((ended(events) or began) - began, 3),
            )
            self.folder.record(record)


def _await_output(run: Soak) -> None:
    def decided() -> bool:
        if len(run.journal.find("restarting")) >= _FALSE_STARTS:
            raise NoRecovery(f"It failed {_FALSE_STARTS} times.")
        return bool(run.journal.find("confirmed", records=bool))

    try:
        with _recovering(run, "The job never started"):
            run.until(decided, "its first output")
    except NoRecovery as error:
        raise NeverStarted(str(error)) from None


def _reopen(run: Soak) -> None:
    """A lost reply can orphan a stage, which a sink need not notice until it next opens."""
    run.forget()
    run.cluster.start("coordinator")
    run.wait("deployed")


@contextmanager
def _recovering(run: Soak, otherwise: str) -> Iterator[None]:
    try:
        yield
    except (NoRecovery, TimeoutError) as error:
        latest = [event["errors"][0] for event in run.journal.find("restarting", errors=bool)[-1:]]
        cause = "".join(f" Its last error was in {node}: {text}" for node, text in latest)
        raise NoRecovery(f"{otherwise}. {error}{cause}") from None
