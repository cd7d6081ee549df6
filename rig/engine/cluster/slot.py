"""The thread on which a worker runs one subtask."""

import logging
import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

from rig.connector import Context
from rig.engine.cluster.job import Job
from rig.engine.cluster.messages import Cancel, Deploy, Order, Report, Saved
from rig.engine.cluster.recovery import Receipt
from rig.engine.cluster.store import Store
from rig.engine.elements import END_OF_TIME
from rig.engine.replay import Receipts
from rig.engine.sinks import Reach, SinkSnapshot
from rig.engine.subtask import Shipment, Snapshot, Subtask, Surroundings

RECORDS_PER_CHECKPOINT = 5000
"""A source then waits for the next barrier. That bounds every queue, so it is the backpressure, and
it keeps checkpoints short while the job catches up."""
_IDLE_SECONDS = 0.01

_log = logging.getLogger(__name__)


class Slot:
    """Takes orders and shipments strictly in turn, so a commit is never overtaken by a cancel."""

    def __init__(
        self,
        job: Job,
        deployment: Deploy,
        index: int,
        tell: Callable[[Report], None],
        ship: Callable[[int, Shipment], None],
        reach: Reach,
    ) -> None:
        self.thread = Thread(target=self._run, name=f"subtask-{index}", daemon=True)
        self.inbox: SimpleQueue[Order | Cancel | bytes] = SimpleQueue()
        self._context = Context(job.name, index, deployment.parallelism, deployment.attempt)
        self._store = Store(job.directory, deployment.attempt)
        self._restored = deployment.restored
        self._tell = tell
        self._reach = reach
        receipts = Receipts(deployment.horizons.get(index), self._write_receipt)
        self._subtask = Subtask(job.dag, self._context, _now, Surroundings(ship, reach, receipts))
        self._checkpoint = 0
        self._allowance = 0
        self._exhausted = False

    def _run(self) -> None:
        errors = self._subtask.errors
        try:
            self._work()
        except Exception as error:
            errors.append((self.thread.name, error))
        self._subtask.close()
        for node, failure in errors:
            _log.error("%s failed in %s", node, self.thread.name, exc_info=failure)
        if errors:
            self._report("failed", [(node, _describe(failure)) for node, failure in errors])

    def _work(self) -> None:
        subtask, busy = self._subtask, False
        subtask.open(self._restored)
        self._confirm("open")
        while not subtask.errors:
            for message in self._take(wait=not busy):
                if isinstance(message, Cancel):
                    return
                if isinstance(message, Order):
                    self._obey(message)
                else:
                    subtask.receive(pickle.loads(message))
                if subtask.errors:
                    return
            if (snapshot := subtask.take_snapshot()) is not None:
                self._save(snapshot)
            busy = self._allowance > 0 and self._poll()

    def _take(self, wait: bool) -> Iterator[Order | Cancel | bytes]:
        with suppress(Empty):
            yield self.inbox.get(wait, _IDLE_SECONDS)
            for _ in range(self.inbox.qsize()):
                yield self.inbox.get()

    def _poll(self) -> bool:
        count = self._subtask.poll()
        self._allowance -= count
        if self._subtask.exhausted and not self._exhausted:
            self._exhausted = True
            self._confirm("exhausted")
        return count > 0

    def _obey(self, order: Order) -> None:
        match order.command:
            case "start":
                self._allowance = RECORDS_PER_CHECKPOINT
            case "trigger":
                self._checkpoint = order.argument.checkpoint
                self._allowance = 0 if order.argument.terminal else RECORDS_PER_CHECKPOINT
                self._subtask.trigger(order.argument)
                return  # The answer waits until the barrier has passed every task.
            case "commit":
                self._subtask.commit(order.argument)
            case "abort":
                self._subtask.abort(order.argument)
            case "acknowledge":
                self._subtask.acknowledge()
        self._confirm(order.command)

    def _save(self, snapshot: Snapshot) -> None:
        sinks = [part for part in snapshot.values() if isinstance(part, SinkSnapshot)]
        saved = Saved(
            records=sum(sink.records for sink in sinks),
            suppressed=sum(sink.suppressed for sink in sinks),
            watermark=min((sink.watermarks.delivered for sink in sinks), default=END_OF_TIME),
            replaying=any(sink.horizon is not None for sink in sinks),
        )
        subtask, checkpoint = self._context.subtask, self._checkpoint
        details = {"at_risk": saved.records, "subtask": subtask, "checkpoint": checkpoint}
        try:
            self._reach("checkpoint.before_write", **details)
            self._store.write(checkpoint, f"snapshot-{subtask}", snapshot)
            self._reach("checkpoint.after_write", **details)
        except Exception as error:
            # The checkpoint cannot complete now. A zombie gets no order to abort, so it must not
            # wait for one.
            self._subtask.abort(checkpoint)
            saved = replace(saved, error=_describe(error))
        self._confirm("trigger", saved)

    def _write_receipt(self, checkpoint: int, covers: int | None) -> None:
        # This raises in a fenced attempt, which therefore never begins another transaction: one
        # that recovery, finding no receipt, might have taken for the last and committed.
        Receipt(checkpoint, self._context.subtask, self._context.parallelism, covers).save(
            self._store
        )

    def _confirm(self, about: Any, detail: Any = None) -> None:
        if not self._subtask.errors:
            self._report(about, detail)

    def _report(self, about: Any, detail: Any) -> None:
        self._tell(Report(self._context.attempt, self._context.subtask, about, detail))


def _now() -> int:
    return time.time_ns() // 1_000_000


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
