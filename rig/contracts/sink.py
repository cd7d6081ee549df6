"""The suite for two-phase sinks that claim exactly-once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rig.connector import CommittingSink, Context, Guarantee
from rig.contracts.histories import TwoPhaseHistory
from rig.contracts.launcher import ConnectorFailed
from rig.contracts.outputs import ExactOutput
from rig.contracts.sink_driver import ENDINGS, CommittingDriver
from rig.contracts.suite import check
from rig.contracts.writer import WriterChecks


class SinkContract(WriterChecks):
    """For a `rig.CommittingSink`. The `subject` fixture returns a `SinkSubject`."""

    suite = "sink"
    _connector = CommittingSink
    _driver = CommittingDriver
    _history = TwoPhaseHistory

    def unfit(self) -> str | None:
        if self.capabilities.guarantee is not Guarantee.EXACTLY_ONCE:
            return (
                f"claims {self.capabilities.guarantee}, and this suite is for exactly-once: raise "
                "the claim, or use UpsertContract or AtLeastOnceContract"
            )
        return None

    def _output(self) -> ExactOutput:
        return ExactOutput()

    def _crash(self, sink: Any) -> Sequence[Any]:
        sink.stage(self.fresh(2))
        sink.stage(replay := self.fresh(1), complete=False)
        sink.end("kill")
        return replay

    def _conclude(self, sink: Any) -> None:
        # A restart commits the last handle again, which would cover up a commit that was lost.
        super()._conclude(sink)
        sink.deliver([])
        sink.verify()
        sink.end("close")
        sink.assert_nothing_left()

    def _zombie_calls(self, sink: Any) -> Sequence[tuple[Any, ...]]:
        commits = [("commit", handle) for handle in sink.saved.values()]
        return [*commits, ("prepare", next(self.trial.checkpoints)), ("close",)]

    @check(basic=True)
    def test_invisible_until_commit(self, sink: CommittingDriver) -> None:
        """Records are invisible after write and after prepare."""
        sink.write(self.fresh(3))
        sink.verify()
        sink.prepare()
        sink.verify()

    @check(basic=True)
    def test_commit_publishes_the_records(self, sink: CommittingDriver) -> None:
        """Each commit publishes exactly what was written before its prepare."""
        for _ in range(2):
            checkpoint = sink.stage(self.fresh(3))
            sink.write(self.fresh(1))
            sink.commit(checkpoint)
            sink.verify()

    @check(basic=True)
    def test_commit_is_idempotent(self, sink: CommittingDriver) -> None:
        """A commit that is delivered again, to the same instance or a new one, publishes once."""
        checkpoint = sink.stage(self.fresh(3))
        sink.commit(checkpoint)
        sink.commit(checkpoint)
        sink.verify()
        sink.restart()
        sink.commit(checkpoint)
        sink.verify()

    @check(basic=True)
    def test_abort_leaves_no_trace(self, sink: CommittingDriver) -> None:
        """An abort can be repeated, and its records never appear."""
        checkpoint = sink.stage(self.fresh(3))
        sink.abort(checkpoint)
        sink.abort(checkpoint)
        sink.verify()
        sink.put(self.fresh(2))
        sink.verify()
        sink.assert_nothing_left()

    @check(basic=True)
    def test_crash_after_prepare(self, sink: CommittingDriver) -> None:
        """A new process publishes what a dead one prepared, once, however often it recovers."""
        sink.stage(self.fresh(3))
        sink.end("kill")
        sink.verify()
        for _ in range(2):
            sink.restart()
            sink.verify()

    @check(basic=True)
    def test_crash_before_prepare(self, sink: CommittingDriver) -> None:
        """What a dead process had not prepared appears only when it is written again."""
        sink.write(records := self.fresh(3))
        sink.restart()
        sink.verify()
        sink.put(records)
        sink.verify()

    @check(basic=True)
    def test_checkpoints_commit_independently(self, sink: CommittingDriver) -> None:
        """Committing one checkpoint reveals nothing of the next."""
        for checkpoint in [sink.stage(self.fresh(2)), sink.stage(self.fresh(2))]:
            sink.commit(checkpoint)
            sink.verify()

    @check()
    def test_abort_spares_other_checkpoints(self, sink: CommittingDriver) -> None:
        """Aborting one checkpoint discards nothing of the one before it."""
        kept = sink.stage(self.fresh(2))
        sink.abort(sink.stage(self.fresh(2)))
        sink.commit(kept)
        sink.verify()

    @check()
    def test_close_settles_nothing(self, sink: CommittingDriver) -> None:
        """Closing neither publishes what is unprepared, nor publishes or aborts what is staged."""
        sink.write(self.fresh(2))
        sink.end("close")
        sink.verify()
        sink.stage(self.fresh(2))
        sink.write(self.fresh(2))
        sink.end("close")
        sink.verify()
        sink.open()
        sink.verify()

    @check()
    def test_orphans_are_discarded(self, sink: CommittingDriver) -> None:
        """Work whose handle was lost is not published, not left behind, and not in the way."""
        for how in ENDINGS:
            for reuses_number in (True, False):
                lost = sink.stage(self.fresh(3), complete=False)
                sink.restart(how)
                sink.verify()
                sink.commit(sink.stage(self.fresh(2), lost if reuses_number else None))
                sink.verify()
        sink.end("close")
        sink.assert_nothing_left()

    @check()
    def test_chained_recovery(self, sink: CommittingDriver) -> None:
        """Several pending checkpoints are all recovered, and so is one taken straight after."""
        self.trial.checkpoints = iter(range(8, 100))  # As text, 10 would sort before 9.
        for how in ENDINGS:
            for _ in range(3):
                sink.stage(self.fresh(2))
            sink.restart(how)
            sink.restart(how)
            sink.verify()
            sink.prepare()
            sink.restart(how)
            sink.verify()

    @check()
    def test_rewind_to_an_older_checkpoint(self, sink: CommittingDriver) -> None:
        """After a rewind, new records land under reused numbers and old output stays as it was."""
        sink.put(self.fresh(2))
        older = dict(sink.saved)
        sink.put(self.fresh(2))
        sink.put(self.fresh(2))
        self.trial.note("rewind to checkpoint 1")
        sink.saved = older
        sink.restart()
        sink.verify()
        sink.commit(sink.stage(self.fresh(2), 2))
        sink.verify()

    @check("rescalable")
    def test_restore_at_another_parallelism(self, sink: CommittingDriver) -> None:
        """A subtask commits the handles that it inherits, once, and spares those of the others."""
        old: list[CommittingDriver] = []
        for attempt, width in enumerate((4, 2, 3)):
            contexts = [Context(sink.context.job, n, width, attempt) for n in range(width)]
            new = [sink.sibling(each, f"subtask {each.subtask} of {width}") for each in contexts]
            for subtask in new:
                subtask.inherit(old)
                subtask.open()
            sink.verify()
            for subtask in new:
                subtask.stage(self.fresh(2), attempt + 1)
            # Of the two that lose their subtasks, one has been committed and one has not.
            new[width // 2].publish()
            for subtask in (old := new):
                subtask.end("kill")
        successor = sink.sibling(Context(sink.context.job, attempt=3))
        successor.inherit(old)
        successor.open()
        successor.verify()

    @check()
    def test_large_batch_is_atomic(self, sink: CommittingDriver) -> None:
        """A batch that overflows a buffer stays invisible, and is recovered or discarded whole."""
        sink.stage(self.fresh(self.large_batch))
        sink.stage(self.fresh(self.large_batch // 5), complete=False)
        sink.verify()
        sink.restart()
        sink.verify()

    @check()
    def test_equal_records_all_arrive(self, sink: CommittingDriver) -> None:
        """Records that happen to be equal are not taken for a replay."""
        one, other = self.fresh(2)
        for batch in ([one, one, other], [one, one, other], [other]):
            sink.offer(batch)
        sink.restart()
        sink.verify()

    @check("detects_loss")
    def test_lost_stage_is_loud(self, sink: CommittingDriver) -> None:
        """A commit whose staged records someone else has discarded does not report success."""
        checkpoint = sink.stage(self.fresh(3))
        self.trial.note(f"discard checkpoint {checkpoint}, as an operator or a timeout might")
        sink.call("abort", sink.handles[checkpoint])
        try:
            sink.restart()
        except ConnectorFailed:
            return
        sink.verify()

    @check("fenced")
    def test_zombie_that_opens_late(self, sink: CommittingDriver) -> None:
        """An earlier attempt that opens after a later one does not take its work for orphans."""
        sink = self._at_ninth_attempt(sink)
        successor = sink.sibling(replace(sink.context, attempt=10), "successor")
        successor.stage(self.fresh(3))
        zombie = self.trial.launch(sink.subject.create)
        self._wake(zombie, [("open", sink.context), ("close",)])
        successor.restart()
        successor.verify()
