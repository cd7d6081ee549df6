"""The real coordinator and workers, on threads of the test's own process."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any, Self

from rig.engine import Dag, PipelineFailure
from rig.engine.cluster.coordinator import Coordinator
from rig.engine.cluster.job import Job
from rig.engine.cluster.store import Store
from rig.engine.cluster.worker import Worker
from rig.faults import Fault, FaultPlan, Journal, wait_for
from rig.harness.base import LifecycleError


class TestCluster:
    """Runs one job over loopback, for what a single subtask cannot show: shuffles and failover.

    The `options` are those of `Job`. Unless `restarts` is given, the first error ends the job.
    """

    __test__ = False

    def __init__(self, directory: Path | None = None, **options: Any) -> None:
        self._cleanup = ExitStack()
        self.directory = directory or Path(self._cleanup.enter_context(TemporaryDirectory()))
        self._options: dict[str, Any] = {"restarts": 0, "interval": 0.01, **options}
        self._job: Job | None = None
        self._since = 0
        self.workers: dict[int, Worker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def submit(self, dag: Dag, *faults: Fault, timeout: float = 30) -> None:
        """Start the job, and return once every worker has registered."""
        if self._job:
            raise LifecycleError("A TestCluster runs one job. Make another for the next.")
        if fatal := [str(fault) for fault in faults if fault.action in ("exit", "freeze")]:
            raise ValueError(f"{fatal[0]} would take the test with it. Use throw or delay here.")
        self._job = job = Job(dag, self.directory, **self._options)
        Store.create(job.directory)
        self.journal: Journal = job.journal()
        self._since = len(self.journal.events)
        self._plan = FaultPlan(job.journal("cluster"))
        for fault in faults:
            self._plan.arm(fault)
        self.start_coordinator()
        for index in range(job.workers):
            self.start_worker(index)
        wait_for(
            lambda: len(self.journal.find("registered", self._since)) >= job.workers,
            "the workers to register",
            timeout,
        )

    def start_coordinator(self) -> None:
        """Start a coordinator, which deposes any other."""
        self.coordinator = Coordinator(self._submitted(), self._plan)
        self._run(self.coordinator)

    def start_worker(self, index: int) -> None:
        """Start a worker, which supersedes any other with that index."""
        self.workers[index] = Worker(self._submitted(), index, self._plan)
        self._run(self.workers[index])

    def await_completion(self, timeout: float = 30) -> None:
        self._submitted()
        self.journal.wait("ended", self._since, timeout)

    @property
    def errors(self) -> list[tuple[str, Exception]]:
        """Each (node, error) that ended the job. The tracebacks are in the log."""
        self._submitted()
        ended = self.journal.find("ended", self._since)
        return [(node, RuntimeError(text)) for event in ended for node, text in event["errors"]]

    def execute(self, dag: Dag, *faults: Fault, timeout: float = 30) -> None:
        self.submit(dag, *faults, timeout=timeout)
        self.await_completion(timeout)
        if errors := self.errors:
            raise PipelineFailure(errors)

    def close(self) -> None:
        self._cleanup.close()

    def _run(self, member: Coordinator | Worker) -> None:
        thread = Thread(target=member.run, daemon=True)
        thread.start()
        self._cleanup.callback(thread.join)
        self._cleanup.callback(member.stop)

    def _submitted(self) -> Job:
        if not self._job:
            raise LifecycleError("There is no job yet. Call submit(dag) first.")
        return self._job
