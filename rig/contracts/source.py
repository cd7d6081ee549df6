"""The suite for sources."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import pytest

from rig.connector import Guarantee, Record, Source
from rig.contracts import corpus
from rig.contracts.file_calls import FileChecks
from rig.contracts.launcher import ConnectorFailed
from rig.contracts.outputs import plural, show, tally
from rig.contracts.phase import Phase
from rig.contracts.source_driver import SourceDriver, SubtaskGroup
from rig.contracts.subjects import SourceSubject
from rig.contracts.suite import check
from rig.contracts.sweep import Cycle
from rig.contracts.trial import PATIENCE, Violation
from rig.faults.wire import Request

_OVERSIZED = 3 << 20
_CUTS_AT_EACH_END = 8
_PAGE_OF_MALFORMED = 210


class SourceContract(FileChecks):
    """For a `rig.Source`. The `subject` fixture returns a `SourceSubject`."""

    suite = "source"

    def unfit(self) -> str | None:
        claim = self.capabilities
        if claim.guarantee >= Guarantee.AT_LEAST_ONCE and not claim.replayable:
            return f"claims {claim.guarantee}, which a source can give only if it is replayable"
        return None

    def fresh(self, count: int) -> list[Any]:
        """Return records that this check has not used yet."""
        return self.trial.fresh(count)

    @pytest.fixture
    def source(self, subject: object, _instances: None) -> SourceDriver:
        return SourceDriver(self.trial, self._expect_subject(subject, SourceSubject))

    @pytest.fixture
    def cycles(self, source: SourceDriver) -> dict[str, Cycle]:
        if not self.capabilities.replayable:
            pytest.skip(f"{self.capabilities.name} does not claim replayable")
        return {"run": partial(self._run, source)}

    def _run(self, source: SourceDriver, faults: Phase) -> None:
        """Each run restores the one before it, so recovery is swept too."""

        def attempt() -> None:
            source.open()
            for record in batch:
                if not source.read([record]):
                    source.verify(source.input)
                source.acknowledge(source.checkpoint())

        source.feed(batch := self.fresh(3))
        with faults:
            self.trial.restart_until_done(attempt, source.abandon)
        source.open()
        source.drain()
        source.checkpoint()
        source.kill()

    def _worth_a_lost_reply(self, request: Request) -> bool:
        # A source's fetches look like idle chatter to the proxy.
        return not request.background or request.nth == 1

    def _replay_from_each_cut(self, source: SourceDriver, at_each_end: int) -> None:
        source.open()
        start = source.cut()
        source.drain()
        cuts, seen = [start, *source.cuts], source.seen
        del cuts[at_each_end:-at_each_end]
        for cut in cuts:
            source.seen = seen
            source.open(cut)
            source.drain()

    def _open_behind_a_backlog(self, source: SourceDriver) -> None:
        self.trial.note(f"the input already holds {show(backlog := self.fresh(3))}")
        source.subject.write(backlog)
        source.open()

    def _hook[Hook: Callable[..., Any]](self, hook: Hook | None, name: str) -> Hook:
        if hook is None:
            pytest.skip(f"the subject has no `{name}`")
        return hook

    @check(basic=True)
    def test_claim_fits_the_suite(self, source: SourceDriver) -> None:
        """The connector claims what a source can give, and is a source."""
        self._check_claim(source.subject.create, Source)

    @check(basic=True)
    def test_reads_the_input(self, source: SourceDriver) -> None:
        """The source returns its input, all of it and in order."""
        source.feed(self.fresh(8))
        source.open()
        source.drain()

    @check("replayable", basic=True)
    def test_every_position_replays(self, source: SourceDriver) -> None:
        """A new process that opens at any reported position returns just the rest."""
        for size in (1, 3, 2, 2):
            source.feed(self.fresh(size))
        self._replay_from_each_cut(source, _CUTS_AT_EACH_END)

    @check("replayable", basic=True)
    def test_restore_at_the_end(self, source: SourceDriver) -> None:
        """A position taken after the last record restores to silence."""
        source.feed(self.fresh(5))
        source.open()
        source.drain()
        source.open(source.checkpoint())
        source.drain()

    @check(basic=True)
    def test_cancel_stops_reading(self, source: SourceDriver) -> None:
        """After cancel, poll returns None."""
        source.feed(self.fresh(3))
        source.open()
        self.trial.note("cancel")
        source.call("cancel")
        if source.poll() or not source.finished:
            raise Violation(f"poll returned [{show(source.seen)}] after cancel")

    @check(basic=True)
    def test_malformed_input(self, source: SourceDriver) -> None:
        """Input that cannot be decoded is skipped or refused, whichever the subject declares."""
        write_malformed = self._hook(source.subject.write_malformed, "write_malformed")
        source.feed(self.fresh(2))
        entries = _PAGE_OF_MALFORMED if source.subject.on_malformed == "skip" else 1
        self.trial.note(f"add malformed input, {plural(entries, 'time')}")
        for _ in range(entries):
            write_malformed()
        source.feed(self.fresh(2))
        try:
            source.open()
            source.drain()
        except ConnectorFailed:
            if source.subject.on_malformed == "skip":
                raise
        else:
            if source.subject.on_malformed == "refuse":
                raise Violation("it skipped a malformed entry in silence, but should refuse it")

    @check(basic=True)
    def test_oversized_record(self, source: SourceDriver) -> None:
        """A record of several megabytes arrives whole or is refused loudly."""
        self._need_any_record()
        if not self._offer(source, [Record("oversized", "0123456789abcdef" * (_OVERSIZED // 16))]):
            pytest.skip("the store itself refuses a record of that size")
        source.feed(self.fresh(1))
        with suppress(ConnectorFailed):
            source.open()
            source.drain()

    @check()
    def test_values_arrive_unchanged(self, source: SourceDriver) -> None:
        """Awkward values and lookalike keys are returned exactly or refused loudly."""
        batches: list[Sequence[Any]] = [
            *(corpus.lookalike_keys() if self._takes_any_record() else [])
        ]
        if not (batches := batches + list(self.awkward_records())):
            pytest.skip("the class has records of its own, but no awkward_records")
        for batch in batches:
            self._offer(source, batch)
        try:
            if self.capabilities.replayable:
                return self._replay_from_each_cut(source, _CUTS_AT_EACH_END)
            source.open()
            source.drain()
        except ConnectorFailed as refusal:
            if altered := tally(source.seen) - tally(source.input):
                raise Violation(f"it altered {show([item.record for item in altered])}") from None
            self.trial.not_run(f"the source refused one value, and so the rest: {refusal}")

    def _offer(self, source: SourceDriver, records: Sequence[Any]) -> bool:
        source.await_input()
        try:
            source.append(records)
        except Exception as refusal:
            self.trial.note(f"the store refused them: {type(refusal).__name__}")
            return False
        return True

    @check("replayable")
    def test_cuts_inside_one_large_write(self, source: SourceDriver) -> None:
        """Records that share a transaction or a timestamp are not skipped at the end of a page."""
        source.feed(self.fresh(self.large_batch))
        self._replay_from_each_cut(source, 2)

    @check("replayable")
    def test_input_that_grows(self, source: SourceDriver) -> None:
        """A source resumes rightly from no input, from one record, and after an idle spell."""
        source.open()
        source.poll()
        for size in (1, 1, 0, 9, 45, 2):
            source.checkpoint()
            source.close() if size == 1 else source.kill()
            if size:
                source.feed(self.fresh(size))
            source.open()
            source.read(source.input)
            source.verify(source.input)
        source.drain()

    @check("starts_at_end")
    def test_starts_at_the_end(self, source: SourceDriver) -> None:
        """With no position it returns nothing older than its open, and everything newer."""
        self._open_behind_a_backlog(source)
        source.feed(self.fresh(3))
        source.drain()

    @check("starts_at_end", "replayable")
    def test_idle_start_keeps_its_place(self, source: SourceDriver) -> None:
        """A checkpoint taken before any record has come restores the old end, not the new one."""
        self._open_behind_a_backlog(source)
        source.poll()
        source.checkpoint()
        source.kill()
        source.feed(self.fresh(3))
        source.open()
        source.drain()

    @check("replayable")
    def test_chained_recovery(self, source: SourceDriver) -> None:
        """A checkpoint taken straight after a restore, before any poll, keeps its place."""
        source.feed(self.fresh(3))
        source.open()
        source.read(source.input[:1])
        source.checkpoint()
        source.feed(self.fresh(3))
        for _ in range(2):
            source.open()
            source.checkpoint()
        source.open()
        source.drain()

    @check("replayable")
    def test_only_acknowledged_input_is_released(self, source: SourceDriver) -> None:
        """Polling, reporting a position and closing give up nothing that is unacknowledged."""
        for end in (source.kill, source.close):
            source.feed(first := self.fresh(2))
            source.open()
            source.read(first[:1])
            durable = source.checkpoint()
            source.feed(later := self.fresh(3))
            source.open()
            source.read(later)
            source.cut()
            source.acknowledge(durable)
            end()
            source.open()
            source.drain()
            source.checkpoint()

    @check("replayable")
    def test_equal_records_all_arrive(self, source: SourceDriver) -> None:
        """Records that are equal, or share a key, all arrive and keep their order."""
        one, other = self.fresh(2)
        changed = [Record(one.key, "changed")] if self._takes_any_record() else []
        if not self._offer(source, [one, one, *changed, other]) or not self._offer(source, [other]):
            pytest.skip("the store itself refuses equal records")
        self._replay_from_each_cut(source, _CUTS_AT_EACH_END)

    @check("replayable")
    def test_commits_out_of_order(self, source: SourceDriver) -> None:
        """Input that was written first but committed last is not passed over."""
        begin = self._hook(source.subject.begin, "begin")
        source.await_input()
        source.ordered = False
        self.trial.note(f"write without committing {show(slow := self.fresh(1))}")
        transaction = begin(slow)
        self.trial.on_release = transaction.commit  # A poll may rightly wait for it.
        try:
            source.feed(quick := self.fresh(1))
            source.open()
            source.read(quick, within=self.stall)  # It may rightly hold these back.
            if self.trial.on_release is not None:
                source.verify(quick if source.seen else [])
            source.checkpoint()
        finally:
            self.trial.release()
        self.trial.note("commit it")
        source.input += slow
        if not source.finished:
            source.drain()
        source.open()
        source.drain()

    @check()
    def test_aborted_input(self, source: SourceDriver) -> None:
        """Input that was rolled back is not returned, and the gap that it leaves stops nothing."""
        begin = self._hook(source.subject.begin, "begin")
        source.await_input()
        for size in (2, 2, 0):
            self.trial.note(f"write and roll back {show(aborted := self.fresh(2))}")
            begin(aborted).rollback()
            if size:
                source.feed(self.fresh(size))
        source.open()
        source.drain()

    @check("replayable")
    def test_input_trimmed_after_reading(self, source: SourceDriver) -> None:
        """Deleting input that has been read moves nothing."""
        self._read_then_trim(source, unread=0)
        source.open()
        source.drain()

    @check("replayable", "detects_loss")
    def test_input_trimmed_before_reading(self, source: SourceDriver) -> None:
        """A source does not step in silence over input that was deleted before it was read."""
        self._read_then_trim(source, unread=2)
        with suppress(ConnectorFailed):
            source.open()
            source.drain()

    def _read_then_trim(self, source: SourceDriver, unread: int) -> None:
        trim = self._hook(source.subject.trim, "trim")
        source.feed(self.fresh(4))
        source.open()
        source.drain()
        source.checkpoint()
        source.kill()
        if unread:
            source.feed(self.fresh(unread))
        self.trial.note("delete the input so far")
        trim()
        source.feed(self.fresh(3))

    @check("partitioned")
    def test_subtasks_share_the_input(self, source: SourceDriver) -> None:
        """Each record goes to exactly one subtask."""
        group = SubtaskGroup(source)
        group.feed()
        group.open()
        group.drain()

    @check("partitioned", "replayable")
    def test_subtasks_recover_apart(self, source: SourceDriver) -> None:
        """A restored subtask keeps to its share, and its acknowledgement frees no other's input."""
        group = SubtaskGroup(source)
        for eager in group.subtasks[:2]:
            group.feed()
            eager.open()
            self.trial.eventually(partial(_idle, eager), PATIENCE)
            eager.acknowledge(eager.checkpoint())
        group.open()
        group.drain()


def _idle(source: SourceDriver) -> bool:
    return not source.poll() and not source.finished
