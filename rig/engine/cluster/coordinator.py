"""The coordinator takes one checkpoint at a time, and after any trouble restarts the whole job."""

from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from threading import Event

from rig.engine.cluster.job import Job
from rig.engine.cluster.members import Members, Restart
from rig.engine.cluster.messages import Deploy, Leader, Order, Saved
from rig.engine.cluster.recovery import Recovery
from rig.engine.cluster.store import Fenced, Store
from rig.engine.elements import Barrier
from rig.faults import FaultPlan, InjectedFault

_BACKOFF_SECONDS = 0.1


class _Stopped(BaseException):
    pass


class Coordinator:
    """Becomes the leader on being made, whether or not the last one is alive."""

    def __init__(self, job: Job, faults: FaultPlan) -> None:
        self._job = job
        self._faults = faults
        self._journal = job.journal("coordinator")
        self._stopping = Event()
        self._store = Store.take_over(job.directory)
        self._members = Members(job, self._journal, self._check)
        self._parallelism = job.parallelism
        self._failures = 0

    def run(self) -> None:
        """Return once the job has finished or failed, or another coordinator has taken over."""
        with closing(self._members.listener), suppress(_Stopped):
            try:
                self._store.announce(Leader(self._store.attempt, self._members.listener.port))
                self._journal.record("elected", term=self._store.attempt)
                errors = self._lead()
            except Fenced:
                self._journal.record("deposed")
                return
            except Exception as error:
                errors = [("coordinator", f"{type(error).__name__}: {error}")]
            self._members.drain(whole=False)
            self._journal.record("ended", errors=errors)

    def rescale(self, parallelism: int) -> None:
        """Takes effect at the next checkpoint that leaves no replay unfinished."""
        self._job = replace(self._job, parallelism=parallelism)

    def stop(self) -> None:
        self._stopping.set()

    def _lead(self) -> list[tuple[str, str]]:
        while True:
            try:
                self._recover()
                while not self._checkpoint():
                    pass
                return []
            except Restart as restart:
                reason, errors = restart.reason, restart.errors
            except (OSError, InjectedFault) as error:
                # A marker may have been written all the same, so only recovery can say what to do.
                reason, errors = "store_failed", [("coordinator", repr(error))]
            self._journal.record("restarting", reason=reason, errors=errors)
            self._failures += bool(errors)
            if self._job.restarts is not None and self._failures > self._job.restarts:
                return errors

    def _recover(self) -> None:
        members = self._members
        members.drain()
        self._store = self._store.next_attempt()
        members.pause(_BACKOFF_SECONDS * min(self._failures - 1, 10))
        pause = partial(members.pause, _BACKOFF_SECONDS)
        recovery = Recovery(self._job.dag, self._store, self._journal, self._faults, pause)
        restore = recovery.restore_point()
        members.drain()  # A worker may have come or gone in the meantime.
        self._parallelism = restore.parallelism or self._job.parallelism
        self._journal.record(
            "deployed",
            attempt=self._store.attempt,
            restored=restore.checkpoint.id if restore.checkpoint else 0,
            parallelism=self._parallelism,
            suppressing=sorted(restore.horizons),
            workers=list(members.by_worker("pid").values()),
        )
        attempt, ports = self._store.attempt, members.by_worker("port")
        members.deploy(
            Deploy(attempt, self._parallelism, restore.checkpoint, restore.horizons, ports)
        )
        members.order(Order("start"))

    def _checkpoint(self) -> bool:
        """Wait out the interval and take a checkpoint. Return whether it was the last."""
        self._members.pause(self._job.interval, unless=self._exhausted)
        self._faults.reach("coordinator.before_trigger")
        barrier = Barrier(self._store.begin(), terminal=self._exhausted())
        saved: list[Saved] = self._members.order(Order("trigger", barrier))
        if errors := [("checkpoint", part.error) for part in saved if part.error]:
            self._abandon(barrier.checkpoint, errors)
            return False
        self._publish(barrier.checkpoint, sum(part.records for part in saved))
        self._failures = 0
        self._journal.record(
            "confirmed",
            checkpoint=barrier.checkpoint,
            records=sum(part.records for part in saved),
            writers=sum(part.records > 0 for part in saved),
            suppressed=sum(part.suppressed for part in saved),
            watermark=min(part.watermark for part in saved),
        )
        self._members.order(Order("acknowledge"))
        rescale = self._parallelism != self._job.parallelism and not barrier.terminal
        if rescale and not any(part.replaying for part in saved):
            raise Restart("rescale")
        return barrier.terminal

    def _publish(self, checkpoint: int, records: int) -> None:
        reach = partial(self._faults.reach, at_risk=records, checkpoint=checkpoint)
        reach("coordinator.before_completed_marker")
        self._store.write(checkpoint, "COMPLETED", self._parallelism)
        self._journal.record("completed", checkpoint=checkpoint, records=records)
        reach("coordinator.after_completed_marker")
        self._members.order(Order("commit", checkpoint))
        reach("coordinator.before_confirmed_marker")
        self._store.write(checkpoint, "CONFIRMED")
        self._store.prune(before=checkpoint)

    def _abandon(self, checkpoint: int, errors: list[tuple[str, str]]) -> None:
        self._members.order(Order("abort", checkpoint))
        # The abort has discarded an interval of output, and only a replay can bring it back.
        raise Restart("checkpoint_failed", errors)

    def _exhausted(self) -> bool:
        return len(self._members.reports["exhausted"]) == self._parallelism

    def _check(self) -> None:
        if self._stopping.is_set():
            raise _Stopped
        self._store.check()
