"""The suite for sinks that may repeat a record, but never lose one."""

import pytest

from rig.connector import Guarantee, Sink
from rig.contracts.histories import AppendHistory
from rig.contracts.outputs import RepeatingOutput
from rig.contracts.sink_driver import ENDINGS, FlushingDriver
from rig.contracts.suite import check
from rig.contracts.writer import WriterChecks


class AtLeastOnceContract(WriterChecks):
    """For a `rig.Sink`. The `subject` fixture returns a `SinkSubject`."""

    suite = "at-least-once"
    _connector = Sink
    _driver = FlushingDriver
    _history = AppendHistory

    def unfit(self) -> str | None:
        guarantee = self.capabilities.guarantee
        if guarantee is Guarantee.EXACTLY_ONCE:
            return "claims exactly-once, which this suite cannot show: use SinkContract"
        if guarantee is Guarantee.EFFECTIVELY_ONCE:
            return "claims effectively-once, which this suite cannot show: use UpsertContract"
        if guarantee < Guarantee.AT_LEAST_ONCE:
            return f"claims {guarantee}, and this suite is for at-least-once"
        return None

    def _output(self) -> RepeatingOutput:
        return RepeatingOutput()

    @check(basic=True)
    def test_flush_delivers_the_records(self, sink: FlushingDriver) -> None:
        """Once flush returns, a reader sees everything that was written."""
        sink.write(self.fresh(2))
        sink.put(self.fresh(3))
        sink.verify()

    @check(basic=True)
    def test_replay_after_a_crash(self, sink: FlushingDriver) -> None:
        """Records that a crash interrupted arrive when they are written again."""
        for how in ENDINGS:
            sink.put(self.fresh(2))
            sink.write(replay := self.fresh(3))
            sink.restart(how)
            sink.put(replay)
            sink.verify()

    @check()
    def test_duplicates_are_bounded(self, sink: FlushingDriver) -> None:
        """A flush does not send again what earlier flushes delivered."""
        for _ in range(5):
            sink.put(self.fresh(2))
        sink.verify()

    @check()
    def test_records_that_share_a_key_all_arrive(self, sink: FlushingDriver) -> None:
        """A record is not dropped for being equal to another, or for having its key."""
        if self.capabilities.idempotency_key:
            pytest.skip(f"{self.capabilities.name} claims to collapse writes by key")
        (record,) = self.fresh(1)
        changed = [type(record)(record.key, "changed")] if self._takes_any_record() else []
        sink.offer([record, record, *changed])
        sink.offer([record])
        sink.verify()
