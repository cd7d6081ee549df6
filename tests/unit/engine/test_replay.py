"""Receipts, suppression and the choice of a restore point, with no process and no broker."""

import pytest

from rig import Context, StagedDataLost
from rig.engine import Barrier, Batch, Dag, Watermark
from rig.engine.alignment import Watermarks
from rig.engine.cluster.recovery import Receipt, Recovery
from rig.engine.cluster.store import Fenced, Store
from rig.engine.replay import ReceiptedSinkTask, Receipts
from rig.engine.sinks import SinkSnapshot
from rig.faults import FaultPlan, Journal
from rig.harness import TestSource, TransactionalTestSink


def publish(*elements, horizon=None):
    """Each int is a record with that event time. Return the snapshot, receipts and output."""
    sink, receipts = TransactionalTestSink(), {}
    hooks = (lambda point, **details: None), Receipts(horizon, receipts.__setitem__)
    task = ReceiptedSinkTask(Context("job"), 1, sink, *hooks)
    task.open()
    for element in [*elements, Barrier(1)]:
        plain = element is None or isinstance(element, int)
        task.receive(0, Batch([element], [element]) if plain else element)
    task.commit(1)
    return task.snapshot, receipts, sink.committed_values


def test_a_replay_is_dropped_up_to_the_horizon():
    snapshot, receipts, output = publish(9, 10, 11, Watermark(15), horizon=10)
    assert (output, snapshot.suppressed, snapshot.horizon, receipts) == ([11], 2, None, {1: 15})


def test_an_unfinished_replay_stays_in_the_snapshot():
    snapshot, receipts, output = publish(3, Watermark(5), horizon=10)
    assert (output, snapshot.horizon, receipts) == ([], 10, {})


@pytest.mark.parametrize("stray", [None, 4, 30], ids=["untimed", "late", "early"])
def test_output_out_of_step_with_the_watermark_is_neither_dropped_nor_covered(stray):
    _, receipts, output = publish(Watermark(5), stray, Watermark(20), horizon=10)
    assert (output, receipts) == ([stray], {1: None})


class Scripted(TransactionalTestSink):
    """A handle is the list of answers to give."""

    def resolve(self, handle):
        if isinstance(answer := handle.pop(0), Exception):
            raise answer
        return answer


@pytest.fixture
def store(tmp_path):
    Store.create(tmp_path)
    return Store.take_over(tmp_path)


def checkpoint(store, *parts, confirmed=False):
    number = store.begin()
    for subtask, part in enumerate(parts):
        store.write(number, f"snapshot-{subtask}", {"out": SinkSnapshot(Watermarks([0]), **part)})
    store.write(number, "COMPLETED", len(parts))
    if confirmed:
        store.write(number, "CONFIRMED")


def recover(store, tmp_path, *other_sinks):
    stream = Dag().source(TestSource())
    stream.sink(Scripted, name="out")
    for sink in other_sinks:
        stream.sink(sink)
    journal = Journal(tmp_path / "journal")
    point = Recovery(stream.dag, store, journal, FaultPlan(journal), lambda: None).restore_point()
    return point, [(event["kind"], event.get("subtask")) for event in journal.events]


def test_no_answer_is_asked_again_and_holds_up_no_other(store, tmp_path):
    checkpoint(store, {"handles": ([TimeoutError(), "late"],)}, {"handles": (["soon"],)}, {})
    point, events = recover(store, tmp_path)
    verdicts = [("unresolved", 0), ("resolved", 1), ("resolved", 0)]
    assert events == [*verdicts, ("confirmed_by_resolution", None)]
    assert point.checkpoint.id == store.latest("CONFIRMED") == 1
    assert not any(snapshot["out"].handles for snapshot in point.checkpoint.snapshots)


def test_one_refusal_falls_back_with_the_others_suppressed(store, tmp_path):
    checkpoint(store, {}, {}, {}, {}, confirmed=True)
    answers = [[StagedDataLost()], [], ["found"]]
    checkpoint(store, *({"handles": (handle,), "covers": 50} for handle in answers))
    Receipt(2, 1, 3, 50).save(store)
    point, _ = recover(store, tmp_path)
    assert (point.checkpoint.id, point.horizons, point.parallelism) == (1, {1: 50, 2: 50}, 3)


def test_a_horizon_outlives_its_receipt_until_the_replay_passes_it(store, tmp_path):
    checkpoint(store, {"horizon": 50}, {"horizon": 50}, {}, confirmed=True)
    Receipt(store.begin(), 0, 3, 70).save(store)
    point, _ = recover(store, tmp_path)
    assert (point.horizons, point.parallelism) == ({0: 70, 1: 50}, 3)


def test_a_second_committing_sink_is_refused(store, tmp_path):
    with pytest.raises(ValueError, match="only committing sink"):
        recover(store, tmp_path, TransactionalTestSink)


class TestStore:
    def test_a_fenced_attempt_can_do_nothing(self, store, tmp_path):
        number = store.begin()
        successor = Store.take_over(tmp_path)
        for act in (
            lambda: store.write(number, "COMPLETED", 0),
            lambda: store.latest("COMPLETED"),
            lambda: store.receipts(after=0),
            lambda: store.prune(before=9),
            store.begin,
            store.next_attempt,
        ):
            with pytest.raises(Fenced):
                act()
        assert successor.latest("COMPLETED") == 0

    def test_an_id_is_never_used_twice(self, store):
        store.begin()
        store.prune(before=store.begin())
        assert store.next_attempt().begin() == 3

    def test_a_file_in_another_format_is_refused(self, store, tmp_path):
        checkpoint(store, {})
        next(tmp_path.rglob("snapshot-0")).write_bytes(b"stream-rig checkpoint 2\n")
        with pytest.raises(ValueError, match="another version"):
            store.load(1)
