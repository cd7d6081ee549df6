"""The suite for sinks that are effectively-once because repeated writes collapse by key."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from rig.connector import Guarantee, Record, Sink
from rig.contracts.histories import UpsertHistory
from rig.contracts.outputs import KeyedOutput
from rig.contracts.sink_driver import ENDINGS, FlushingDriver
from rig.contracts.suite import check
from rig.contracts.writer import WriterChecks

_RAPID_CHANGES = 30


class UpsertContract(WriterChecks):
    """For a `rig.Sink` with an idempotency key. The `subject` fixture returns a `SinkSubject`."""

    suite = "upsert"
    _connector = Sink
    _driver = FlushingDriver
    _history = UpsertHistory

    def unfit(self) -> str | None:
        if self.capabilities.guarantee is not Guarantee.EFFECTIVELY_ONCE:
            return (
                f"claims {self.capabilities.guarantee}, and this suite is for effectively-once "
                "with an idempotency_key"
            )
        return None

    def awkward_records(self) -> Sequence[Sequence[Any]]:
        # Here None is a delete, which has checks of its own.
        return [batch for batch in super().awkward_records() if batch[0].value is not None]

    def update(self, number: int) -> Any:
        """A new value for the key of record `number`."""
        return self._updated(self.records(number + 1)[number])

    def delete(self, number: int) -> Record:
        return Record(self.records(number + 1)[number].key, None)

    def _updated(self, record: Any, like: Any = None) -> Any:
        model = self._output()
        return model.with_key(self.fresh(1)[0] if like is None else like, model.key(record))

    def _output(self) -> KeyedOutput:
        return KeyedOutput(self.capabilities.idempotency_key or "key")

    def _batches(self) -> Sequence[Sequence[Any]]:
        _, changed, deleted = first = self.fresh(3)
        deletes = [Record(deleted.key, None)] if self.capabilities.deletes else []
        return first, [self._updated(changed), *deletes]

    def _after_batch(self) -> None:
        # Only a fenced sink promises that a late write will not bring an old value back.
        if not self.capabilities.fenced:
            self.trial.release()

    @check(basic=True)
    def test_one_row_for_each_key(self, sink: FlushingDriver) -> None:
        """Once flush returns, each key has its row."""
        sink.put(self.fresh(3))
        sink.verify()

    @check(basic=True)
    def test_replay_changes_nothing(self, sink: FlushingDriver) -> None:
        """A batch that one instance writes twice is there once."""
        sink.put(batch := self.fresh(3))
        sink.put(batch)
        sink.verify()

    @check(basic=True)
    def test_replay_after_a_crash_changes_nothing(self, sink: FlushingDriver) -> None:
        """A batch that a new process writes again is there once."""
        sink.put(batch := self.fresh(3))
        for how in ENDINGS:
            sink.restart(how)
            sink.put(batch)
            sink.verify()

    @check(basic=True)
    def test_newer_value_replaces_older(self, sink: FlushingDriver) -> None:
        """A later write of a key takes the place of an earlier one."""
        sink.put(batch := self.fresh(3))
        sink.put([self._updated(record) for record in batch[1:]])
        sink.verify()

    @check()
    def test_last_change_in_a_batch_wins(self, sink: FlushingDriver) -> None:
        """Changes to one key in one batch apply in order, however their values sort."""
        rising, falling, returning, *values = self.fresh(9)
        sink.put([self._updated(rising, like) for like in values])
        sink.put([self._updated(falling, like) for like in reversed(values)])
        sink.put([returning, self._updated(returning), returning])
        sink.verify()
        spread = self.fresh(min(1_100, self.large_batch))
        sink.put([*spread, self._updated(spread[0]), self._updated(spread[-1])])
        sink.verify()

    @check()
    def test_rapid_changes_keep_their_order(self, sink: FlushingDriver) -> None:
        """Of two writes in quick succession the later wins, even if its value sorts lower."""
        for _ in range(_RAPID_CHANGES):
            lower, higher = self.fresh(2)
            sink.put([self._updated(lower, higher)])
            sink.put([lower])
        sink.verify()

    @check()
    def test_updates_after_a_restart(self, sink: FlushingDriver) -> None:
        """A new process can replace what an old one wrote, and a rewind ends at the last value."""
        sink = self._at_ninth_attempt(sink)
        (record,) = self.fresh(1)
        history = [record, *(self._updated(record) for _ in range(3))]
        for change in history:
            sink.put([change])
        sink.restart()
        sink.put([self._updated(record)])
        sink.verify()
        sink.restart()
        for change in history:
            sink.put([change])
        sink.verify()

    @check("deletes")
    def test_deletes_apply_in_order(self, sink: FlushingDriver) -> None:
        """A delete removes its key and no other, and a later write brings the key back."""
        update, delete = self.update, self.delete
        sink.put(first := self.fresh(5))
        for batch in (
            [delete(4)],
            [first[4]],
            [delete(0), delete(20)],
            [delete(0), delete(1), update(1), update(2), delete(2)],
            [update(0), delete(3), update(3), delete(3)],
        ):
            sink.put(batch)
            sink.verify()

    @check("deletes")
    def test_keys_that_move(self, sink: FlushingDriver) -> None:
        """When each row moves to the key that its neighbour has just left, none is lost."""
        rows = self.fresh(5)
        sink.put(rows[:-1])
        moves = list(pairwise(rows))[::-1]
        sink.put(
            [r for old, new in moves for r in (Record(old.key, None), self._updated(new, old))]
        )
        sink.verify()

    @check("fenced")
    def test_zombie_cannot_restore_an_old_value(self, sink: FlushingDriver) -> None:
        """A write that a frozen instance had buffered does not replace its successor's."""
        sink.put(stored := self.fresh(2))
        new = self.fresh(2)
        stale = [*new, self._updated(stored[0])]
        later = [self._updated(new[0]), stored[0]]
        if self.capabilities.deletes:
            stale.append(Record(stored[1].key, None))
            later += [Record(new[1].key, None), stored[1]]
        sink.write(stale)
        zombie = sink.freeze()
        self.trial.on_release = lambda: self._evict(zombie)
        sink.deliver([stale + later])
        self._wake(zombie, self._zombie_calls(sink))
        self._conclude(sink)
