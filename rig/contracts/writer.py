"""The checks that hold for a sink of any kind. Its driver and its model say what is right."""

import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import pytest

from rig.connector import Context
from rig.contracts import corpus
from rig.contracts.aimed import a_change
from rig.contracts.disk_sweep import LARGE
from rig.contracts.file_calls import FileChecks
from rig.contracts.histories import Explorer, History
from rig.contracts.launcher import ConnectorFailed, Instance
from rig.contracts.line_sweep import PageSweep
from rig.contracts.outputs import Output
from rig.contracts.phase import Phase
from rig.contracts.planning import each_site, last_requests
from rig.contracts.sink_driver import ENDINGS, SinkDriver
from rig.contracts.subjects import SinkSubject
from rig.contracts.suite import check
from rig.contracts.sweep import Cycle
from rig.contracts.wire_sweep import WireSweep
from rig.faults.wire import Request

_COMMON_SIZES = (1, 2, 99, 100, 101, 256, 500, 1000, 1025)
_PAST_COMMON_PAGES = 2_100
_PAST_COMMON_POOLS = 35
_HEAVY_WRITE = 40


class WriterChecks(FileChecks):
    _connector: ClassVar[type]
    _driver: ClassVar[type[SinkDriver]]
    _history: ClassVar[type[History]]

    def _output(self) -> Output:
        raise NotImplementedError

    def fresh(self, count: int) -> list[Any]:
        """Return records that this check has not used yet."""
        return self.trial.fresh(count)

    @pytest.fixture
    def sink(self, subject: object, _instances: None) -> SinkDriver:
        return self._driver(self.trial, self._expect_subject(subject, SinkSubject), self._output())

    @pytest.fixture
    def cycles(self, sink: SinkDriver) -> dict[str, Cycle]:
        return {"run": partial(self._run, sink), "recovery": partial(self._recover, sink)}

    def _file_cycles(self, cycles: dict[str, Cycle]) -> dict[str, Cycle]:
        run: Callable[..., None] = cycles["run"]
        return {**cycles, LARGE: partial(run, size=min(_PAST_COMMON_PAGES, self.large_batch))}

    def _batches(self) -> Sequence[Sequence[Any]]:
        return self.fresh(3), self.fresh(1)

    def _run(
        self,
        first: SinkDriver,
        faults: Phase,
        size: int | None = None,
        open_first: bool = False,
    ) -> None:
        sink = first.sibling()
        with faults:
            if open_first:
                sink.deliver([])
                faults.begin()
            sink.deliver([self.fresh(size)] if size else self._batches(), self._after_batch)
        self._conclude(sink)

    def _recover(self, first: SinkDriver, faults: Phase) -> None:
        sink = first.sibling()
        replay = self._crash(sink)
        with faults:
            sink.deliver([])
            faults.end()
            sink.deliver([replay])
        self._conclude(sink)

    def _crash(self, sink: SinkDriver) -> Sequence[Any]:
        """Die with as much unfinished as can be, and return what a rewind would write again."""
        sink.put(self.fresh(1))
        sink.write(replay := self.fresh(2))
        sink.end("kill")
        return replay

    def _after_batch(self) -> None:
        pass

    def _at_ninth_attempt(self, sink: Any) -> Any:
        """The same writer at its ninth attempt: as text, the tenth would sort before it."""
        return sink.sibling(replace(sink.context, attempt=9))

    def _conclude(self, sink: SinkDriver) -> None:
        sink.end("kill")
        sink.verify()

    def _worth_an_outage(self, request: Request) -> bool:
        return request.commit_like  # Whatever is retried, it ends in one of these.

    @check(basic=True)
    def test_claim_fits_the_suite(self, sink: SinkDriver) -> None:
        """The connector claims what this suite checks, and is of the kind that can give it."""
        self._check_claim(sink.subject.create, self._connector)

    @check()
    def test_acknowledged_records_survive(self, sink: SinkDriver) -> None:
        """Whatever has been acknowledged is in the store, even from a buffer that is part full."""
        for how in ENDINGS:
            for size in (1, 7):
                sink.put(self.fresh(size))
                sink.end(how)
                sink.verify()

    @check()
    def test_empty_intervals(self, sink: SinkDriver) -> None:
        """A checkpoint with no records, first or later, changes nothing and blocks nothing."""
        sink.open()
        sink.restart()
        sink.checkpoint()
        sink.publish()
        sink.put(self.fresh(1))
        sink.checkpoint()
        sink.publish()
        sink.put([])
        sink.verify()
        sink.restart()
        sink.put(self.fresh(2))
        sink.verify()

    @check()
    def test_many_checkpoints(self, sink: SinkDriver) -> None:
        """One instance lasts through many checkpoints, empty or not, and uses nothing up."""
        for _ in range(_PAST_COMMON_POOLS):
            sink.put()
            sink.put(self.fresh(1))
        sink.verify()

    @check()
    def test_batches_of_every_size(self, sink: SinkDriver) -> None:
        """Nothing is lost or repeated at the edge of a page or a buffer."""
        for size in _COMMON_SIZES:
            sink.put(self.fresh(min(size, self.large_batch)))
        for _ in range(3):
            sink.write(self.fresh(min(70, self.large_batch)))
        sink.put(self.fresh(self.large_batch))
        sink.end("kill")
        sink.verify()

    @check()
    def test_faults_in_a_large_batch(self, sink: SinkDriver) -> None:
        """The claim holds if a batch that takes several requests is cut short."""
        run = partial(self._run, sink, size=min(_PAST_COMMON_PAGES, self.large_batch))
        if not self.trial.proxies:
            return PageSweep(self.trial).run({"run": run})
        actions = "kill-after", "error", "drop-reply"
        # What it does as it opens cannot depend on the batch, and the other sweeps cover that.
        run = partial(run, open_first=True)
        return WireSweep(self.trial, actions, a_change, each_site).run({"run": run})

    @check()
    def test_bad_network(self, sink: SinkDriver) -> None:
        """The claim holds if a commit meets a reset, a stall or a slow link."""
        actions = "reset", "black-hole", "latency"
        sweep = WireSweep(self.trial, actions, self._worth_an_outage, each_site)
        sweep.run({"run": partial(self._run, sink, size=2)})

    @check()
    def test_waits_for_a_slow_server(self, sink: SinkDriver) -> None:
        """Records are not acknowledged while the request that delivers them is still on its way."""

        def run(faults: Phase) -> None:
            writer = sink.sibling()
            with faults:
                writer.deliver([self.fresh(2)], writer.verify)
            self._conclude(writer)

        self.trial.patience = self.stall
        WireSweep(self.trial, ["hold"], a_change, last_requests).run({"run": run})

    @check()
    def test_full_disk(self, known_files: object, sink: SinkDriver) -> None:
        """A write to a local file that fails ends in a loud failure or in full delivery."""
        self._need_local_files()
        sink.put(self.fresh(1))
        self._run_out_of_room(sink, rooms=(0, 0), sizes=(3, 3))

    @check()
    def test_torn_write(self, known_files: object, sink: SinkDriver) -> None:
        """A write that a full disk cuts short is not taken for whole, and spoils no later one."""
        self._need_local_files()
        sink.open()
        # Each limit lies past all that has been written, and inside the next batch.
        self._run_out_of_room(sink, rooms=(5, 5_001), sizes=(3, 500))

    def _need_local_files(self) -> None:
        if self.trial.proxies:
            pytest.skip("its requests and its file calls are refused one by one instead")

    def _run_out_of_room(
        self, sink: SinkDriver, rooms: Sequence[int], sizes: Sequence[int]
    ) -> None:
        """First as a batch is written, and then as one is published."""
        felt = False
        for room, size, while_publishing in zip(rooms, sizes, (False, True), strict=True):
            batch, saved = self.fresh(min(size, self.large_batch)), False
            try:
                if not while_publishing:
                    sink.fill_disk(room)
                sink.write(batch)
                sink.checkpoint()
                saved = True
                sink.fill_disk(room)
                sink.publish()
            except ConnectorFailed:
                felt = True
            sink.end("kill")
            sink.deliver([self.fresh(1)] if saved else [batch, self.fresh(1)])
        self._conclude(sink)
        if not felt:
            pytest.skip("the sink delivered everything without filling a local file")

    @check()
    def test_writes_on_after_recovery(self, sink: SinkDriver) -> None:
        """Output that spans a restart is whole, on either side of a 5 MiB upload part."""
        self._need_any_record()
        for kibibytes in (100, 5400):
            heavy = corpus.heavy(f"before-{kibibytes}", kibibytes)
            starts = range(0, len(heavy), _HEAVY_WRITE)
            if sink.offer(*(heavy[start : start + _HEAVY_WRITE] for start in starts)):
                sink.restart()
                sink.put(corpus.heavy(f"after-{kibibytes}", 100))
        sink.put(self.fresh(1))
        sink.verify()

    @check()
    def test_values_arrive_unchanged(self, sink: SinkDriver) -> None:
        """An awkward value is stored exactly or refused loudly, never altered or dropped."""
        if not (batches := self.awkward_records()):
            pytest.skip("the class has records of its own, but no awkward_records")
        for batch in batches:
            sink.offer(batch)
        sink.put(self.fresh(1))
        sink.verify()

    @check()
    def test_lookalike_keys_stay_distinct(self, sink: SinkDriver) -> None:
        """Keys that differ only in case, accents or spaces are different keys."""
        self._need_any_record()
        for batch in corpus.lookalike_keys():
            sink.offer(batch)
        sink.put(self.fresh(1))
        sink.verify()

    @check()
    def test_restart_without_state(self, sink: SinkDriver) -> None:
        """A job that has lost its checkpoints adds to its output, and leaves the old as it was."""
        for attempt in range(3):
            self.trial.checkpoints = iter(range(1, 3))
            again = sink.sibling(Context(sink.context.job, attempt=attempt))
            again.put(self.fresh(2))
            again.put(self.fresh(2))
            again.end("close")
            again.verify()

    @check()
    def test_jobs_keep_apart(self, sink: SinkDriver) -> None:
        """Jobs on one store leave each other's work alone, even if one name starts another."""
        job = sink.context.job
        contexts = [Context(job + suffix) for suffix in ("", "0", "-0", "_0")]
        self._run_side_by_side([sink.sibling(each, f"job {each.job}") for each in contexts])

    @check()
    def test_subtasks_keep_apart(self, sink: SinkDriver) -> None:
        """Subtasks leave each other's work alone, even if one's number starts another's."""
        contexts = [Context(sink.context.job, subtask, 12) for subtask in (1, 0, 10)]
        self._run_side_by_side([sink.sibling(each, f"subtask {each.subtask}") for each in contexts])

    def _run_side_by_side(self, sinks: Sequence[SinkDriver]) -> None:
        # In both orders, so that each one opens while each other has work staged.
        for checkpoint, order in enumerate((sinks, sinks[::-1]), 1):
            for sink in order:
                sink.write(self.fresh(2))
            for sink in order:
                self.trial.checkpoints = iter([checkpoint])
                sink.checkpoint()
            order[0].publish()
            order[0].verify()
            for sink in order:
                sink.restart()
            order[0].verify()

    @check()
    def test_generated_histories(self, sink: SinkDriver) -> None:
        """The output matches a model after any sequence of calls, kills and restores."""
        explorer = Explorer(self, lambda: self._driver(self.trial, sink.subject, self._output()))
        explorer.explore(self._history)

    @check()
    def test_zombie_beside_its_successor(self, sink: SinkDriver) -> None:
        """An instance that freezes, is replaced and then wakes spoils nothing."""
        sink = self._at_ninth_attempt(sink)
        sink.write(self.fresh(2))
        sink.checkpoint()
        sink.write(replay := self.fresh(2))
        zombie_calls = self._zombie_calls(sink)
        zombie = sink.freeze()
        # A successor may wait for the zombie's locks, which a timeout would take from it.
        self.trial.on_release = partial(self._evict, zombie)
        sink.deliver([replay])
        self.trial.on_release = None
        sink.write(self.fresh(2))
        sink.checkpoint()
        self._wake(zombie, zombie_calls)
        sink.end("kill")
        sink.deliver([self.fresh(1)])
        self._conclude(sink)

    def _zombie_calls(self, sink: SinkDriver) -> Sequence[tuple[Any, ...]]:
        return ("flush",), ("close",)

    def _evict(self, zombie: Instance) -> None:
        self.trial.note("the zombie is killed, since its successor may be waiting for it")
        zombie.kill()

    def _wake(self, zombie: Instance, calls: Sequence[tuple[Any, ...]]) -> None:
        zombie.signal(signal.SIGCONT)
        for method, *arguments in calls:
            if zombie.status is None:
                self.trial.note(f"the zombie calls {method}")
                # It may well be refused, or be left waiting for its successor's locks.
                zombie.send(method, *arguments)
                if not zombie.answered(self.deadline / 10):
                    break
                with suppress(ConnectorFailed):
                    zombie.receive(method)
        zombie.kill()
