"""Kafka, a keyed job on the reference cluster, and the sink under test, as one trial's subject."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

from msgspec.structs import replace

from rig.adapters._input import Feeding
from rig.adapters.kafka.input import Input
from rig.contracts import SinkSubject
from rig.engine.cluster.job import Job
from rig.engine.cluster.processes import Cluster
from rig.faults import EXIT_CODE, Fault, Journal
from rig.oracle import WORKLOADS, Feed, Workload
from rig.qualify.cluster.controls import RECOVERY_CHECKPOINTS, Controls
from rig.qualify.cluster.dag import build_dag
from rig.qualify.cluster.feeder import EventFeeder
from rig.qualify.cluster.progress import Progress
from rig.qualify.cluster.proof import confirmations, ended, last_error
from rig.qualify.record.folder import Folder
from rig.qualify.record.history import Ending, FaultRecord, Problem, Sample
from rig.qualify.subjects import committing_sink, left_behind, rows
from rig.qualify.trial.subject import Goal, Stop, Subject
from rig.servers import Namespace, environment
from rig.servers.recipes.kafka import KafkaNamespace
from rig.verdict import Verdict

_BACKLOG_SECONDS = 5
"""The input waits for a job that is this far behind."""
_SAMPLE_SECONDS = 1


@dataclass(frozen=True, kw_only=True)
class ClusterSpec:
    workload: Workload
    rate: int
    deadline: float
    """Seconds that any one wait may take."""
    restarts: int | None
    """How often in a row errors may restart the job. None is no limit."""
    armed: Mapping[str, Sequence[Fault]] = field(default_factory=dict)
    """Faults that the processes start with."""
    prelude: Callable[[], None] | None = None


class ReferenceCluster(Subject):
    """Its output is read only at the end. Until then, the engine's journal shows its progress."""

    def __init__(
        self,
        spec: ClusterSpec,
        sink: SinkSubject,
        namespaces: Mapping[str, Namespace],
        folder: Folder,
    ) -> None:
        self.spec, self.namespaces, self.folder = spec, namespaces, folder
        self._sink, self._feed = sink, cast(Feed, folder.setup.feed)
        kafka, partitions = cast(KafkaNamespace, namespaces["kafka"]), self._feed.partitions
        (source := Input(kafka, Feeding(partitions))).create()
        dag = build_dag(spec.workload, kafka.direct_url, source.name, partitions, sink.create)
        job = Job(dag, folder.path / "job", name=kafka.name, restarts=spec.restarts)
        self.cluster = Cluster(job, spec.armed, spec.prelude)
        self.journal = self.cluster.journal
        self._feeder = EventFeeder(source, self._feed, spec.rate)
        self._progress = Progress(self._feed)
        # A reader of its own, as scripts count on theirs to remember.
        self._news = Journal(self.journal.path)
        self._running = ExitStack()
        self._sampled_at = self._fault_ended_at = 0.0
        self._in_script = False

    @cached_property
    def controls(self) -> Controls:
        kafka, sink = self.namespaces["kafka"], committing_sink(self._sink)
        return Controls(self.cluster, kafka, sink, self.wait, self.spec.deadline)

    @contextmanager
    def script(self, otherwise: str, verdict: Verdict = Verdict.FAIL) -> Iterator[Controls]:
        """Raises Stop if the job gives up or misses a deadline while its servers are healthy."""
        self._in_script = True
        try:
            yield self.controls
        except (TimeoutError, Stop) as error:
            super().check_servers()
            text = f"{otherwise}. {error} {last_error(self.journal.events)}"
            raise Stop(verdict, self.redact(text.strip())) from None
        finally:
            self._in_script = False

    def record_problem(self, verdict: Verdict, text: str) -> None:
        self.folder.record(Problem(self.folder.now(), verdict, self.redact(text)))

    def redact(self, text: str) -> str:
        """A driver's error may quote a URL, password and all."""
        return environment.redact(text, [found.server.url for found in self.namespaces.values()])

    def allowed_repeats(self) -> int:
        return 0

    # What a trial needs.

    def start(self) -> None:
        self._running.enter_context(self.cluster)
        self._running.enter_context(self._feeder)

    def tend(self) -> None:
        self._check_job()
        self._feeder.check()
        self._progress.follow(self._news.forget())
        self._feeder.limit = self._progress.settled + _BACKLOG_SECONDS * self.spec.rate
        if self.folder.now() > self._sampled_at + _SAMPLE_SECONDS:
            self._sample()

    def expose(self) -> bool:
        def is_in_flight() -> bool:
            return self._feeder.count > self._progress.settled

        return self.wait.until("input to be in flight", is_in_flight, self.spec.deadline)

    def catch_up(self) -> Goal:
        journal = self.journal
        # A fault at a whole server is not the engine's doing, so it may not be in the journal.
        end = self._fault_ended_at = ended(journal.events) or time.time()
        since = len(journal.events)
        revived = self.cluster.revive()

        def reached() -> bool:
            if revived and not journal.find("deployed", since):
                return False
            return len(confirmations(journal.events, end)) >= RECOVERY_CHECKPOINTS

        return Goal(reached, lambda: None)

    def timed(self, record: FaultRecord) -> FaultRecord:
        """A script may wait for the recovery itself, so only the journal has the true times."""
        end = self._fault_ended_at
        recovered_at = min(confirmations(self.journal.events, end), default=time.time())
        lasted = max(0, end - self.folder.setup.started - record.at)
        return replace(record, lasted=round(lasted, 3), recovery=round(recovered_at - end, 3))

    def restart(self) -> None:
        for name in self.cluster.names:
            self.cluster[name].reap()
        self.cluster.revive()

    def close_input(self) -> Goal:
        end = self._feeder.close_windows()

        def reached() -> bool:
            return bool(self.journal.find("confirmed", watermark=lambda found: found >= end))

        return Goal(reached, lambda: None)

    def stop(self, settle: bool) -> None:
        self._running.close()
        if not settle:
            return  # A job that is stuck has open transactions, which would hold a reader up.
        for left in left_behind(self._sink, self.namespaces.values()):
            self.record_problem(Verdict.FAIL, left)
        self.folder.save_rows(self.folder.observed, rows(self._sink))

    def save(self, complete: bool, seen_early: bool) -> None:
        self._running.close()
        folder, workload, fed = self.folder, self.spec.workload, self._feeder.count
        self._progress.follow(self._news.forget())
        self._sample()
        may_lack = dict(workload.unfinished(self._feed.closing_time(fed)))
        if workload is not WORKLOADS.get(workload.name):  # The judge cannot make its answer.
            folder.save_rows(folder.expected, workload.answer(self._feed, fed))
        repeats = self.allowed_repeats()
        self._keep_logs()
        folder.record(Ending(folder.now(), fed, complete, may_lack, may_repeat=repeats))

    def describe_stall(self) -> tuple[str, str]:
        return self.redact(last_error(self.journal.events)), ""

    def check_servers(self) -> None:
        if not self._in_script:  # A script may have paused one.
            super().check_servers()

    # Its own upkeep.

    def _check_job(self) -> None:
        """Raises Stop as soon as the job is beyond hope."""
        codes = {name: self.cluster[name].exit_code for name in self.cluster.names}
        for event in self.journal.find("ended"):
            self._give_up(f"The job gave up: {event['errors']}")
        for name, code in codes.items():
            if code in (None, EXIT_CODE):
                continue
            if not self.journal.find("killed", process_id=self.cluster[name].pid):
                self._give_up(f"{name} ended by itself, with code {code}.")

    def _give_up(self, why: str) -> None:
        self.check_servers()
        raise Stop(Verdict.FAIL, self.redact(why))

    def _sample(self) -> None:
        self._sampled_at = self.folder.now()
        self.folder.record(Sample(self._sampled_at, self._feeder.count, self._progress.committed))

    def _keep_logs(self) -> None:
        job = self.cluster.job.directory
        for path in [*job.glob("*.log"), *job.glob(self.journal.path.name)]:
            kept = self.folder.logs / path.name
            with path.open(errors="replace") as raw, kept.open("w") as clean:
                while lines := raw.readlines(2**20):
                    clean.write(self.redact("".join(lines)))
            path.unlink()
