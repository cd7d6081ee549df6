"""`kafka_2pc` by itself, on a real broker."""

from contextlib import ExitStack, closing

import pytest

from rig import Context, Guarantee, Record, StagedDataLost
from rig.adapters.kafka.reader import read_records
from rig.adapters.kafka.source import KafkaSource
from rig.adapters.kafka.two_phase import KafkaTwoPhaseSink
from rig.connector import analyse, through_json
from rig.faults import Journal, wait_for
from rig.faults.processes import server_paused

A, B, C = (Record(key, key.upper()) for key in "abc")


class Bench:
    def __init__(self, kafka, cleanup):
        self.kafka, self.topic, self._cleanup = kafka, kafka.topic("out"), cleanup

    def sink(self, **options):
        sink = KafkaTwoPhaseSink(self.kafka.direct_url, self.topic, **options)
        return self._cleanup.enter_context(closing(sink))

    def opened(self, subtask=0, parallelism=1, pending=(), **options):
        sink = self.sink(**options)
        sink.open(Context(self.kafka.name, subtask, parallelism, pending=pending))
        return sink

    def published(self):
        return read_records(self.kafka.direct_url, self.topic)


@pytest.fixture
def bench(kafka):
    with ExitStack() as cleanup:
        yield Bench(kafka, cleanup)


def stage(sink, record, checkpoint=1):
    sink.write([record])
    return through_json(sink.prepare(checkpoint), "handle")


def test_each_checkpoint_is_one_transaction(bench):
    sink = bench.opened()
    assert sink.prepare(1) is None
    handle = stage(sink, A, 2)
    sink.write([B])
    with pytest.raises(RuntimeError, match="Checkpoint 2 must be committed or aborted first"):
        sink.prepare(3)
    sink.commit(handle)
    assert bench.published() == [A]
    sink.abort(sink.prepare(3))
    sink.write([C])
    sink.close()
    assert bench.published() == [A]


def test_a_successor_commits_what_is_pending_before_it_fences(bench):
    handle = stage(bench.opened(), A)
    for _ in range(2):
        bench.opened(pending=[handle]).commit(handle)
        assert bench.published() == [A]


def test_another_instance_aborts(bench):
    handle, other = stage(bench.opened(), A), bench.sink()
    other.abort(handle)
    other.abort(handle)
    assert bench.published() == []
    with pytest.raises(StagedDataLost):
        other.commit(handle)


@pytest.mark.parametrize("committed", [True, False])
def test_a_stale_handle_never_ends_a_later_transaction(bench, committed):
    sink, other = bench.opened(), bench.sink()
    stale = stage(sink, A)
    (sink.commit if committed else sink.abort)(stale)
    later = stage(sink, B, 2)
    if committed:
        assert other.resolve(stale) == "log"
    else:
        # An open transaction hides the rest of the log, but not the abort just before it.
        with pytest.raises(StagedDataLost):
            other.resolve(stale)
    other.abort(stale)
    assert other.resolve(later) == "end-txn"
    assert bench.published() == ([A, B] if committed else [B])


def test_a_fenced_sink_can_neither_commit_nor_prepare(bench):
    sealed, filling = bench.opened(0, 2), bench.opened(1, 2)
    handle = stage(sealed, A)
    filling.write([B])
    both = {sealed.transactional_id(bench.kafka.name, subtask) for subtask in (0, 1)}
    wait_for(lambda: both <= {*filling._broker.ongoing()}, "both to begin", 30)
    bench.opened(0, 2), bench.opened(1, 2)
    with pytest.raises(StagedDataLost):
        sealed.commit(handle)
    with pytest.raises(Exception, match="fenced"):
        filling.prepare(1)
    assert bench.published() == []


def test_a_transaction_that_times_out_is_reported_lost(bench):
    sink = bench.opened(transaction_timeout=3)
    handle = stage(sink, A)
    assert bench.published() == []  # This waits for the broker to decide it.
    with pytest.raises(StagedDataLost, match="has aborted"):
        sink.commit(handle)


def test_a_rescale_fences_the_subtasks_that_it_removes_and_no_others(bench):
    stage(bench.opened(2, 4), A)
    kept = stage(bench.opened(3, 4), B)
    bench.opened(0, 2)
    assert bench.sink().resolve(kept) == "end-txn"
    assert bench.published() == [B]


def test_with_no_verdict_the_sink_refuses_to_open(bench, kafka, tmp_path):
    if not kafka.server.controllable:
        pytest.skip("This pauses the broker, which the rig did not start.")
    kafka.server.gate.seize()
    handle = stage(bench.opened(), A)
    with server_paused(kafka, Journal(tmp_path / "journal")), pytest.raises(TimeoutError):
        bench.opened(pending=[handle], resolve_timeout=0.3)
    bench.opened(pending=[handle])
    assert bench.published() == [A]


def test_the_claim_is_exactly_once_only_for_timed_output():
    parts = [KafkaSource.capabilities], [KafkaTwoPhaseSink.capabilities]
    assert analyse(*parts, timed_output=True).guarantee is Guarantee.EXACTLY_ONCE
    assert analyse(*parts).guarantee is Guarantee.AT_LEAST_ONCE
