import pickle

import pytest

from rig import Context, Source, StagedDataLost
from rig.connector import Committer
from rig.engine import END_OF_TIME, Dag, EventTime, ManualClock, Operator, Pane
from rig.harness import (
    CollectSink,
    FailingSink,
    InjectedFailure,
    LifecycleError,
    LocalTestEnvironment,
    PipelineFailure,
    TestSource,
    TransactionalTestSink,
    values_are,
)
from tests.unit.harness.subjects import Count, Enrich, add_amount, first

pytestmark = pytest.mark.usefixtures("hermetic")


@pytest.fixture
def env():
    return LocalTestEnvironment()


def collect(stream):
    stream.sink(sink := CollectSink())
    return sink


def test_records_and_watermarks_reach_the_sink(env):
    source = TestSource([1]).emit(2, 1000).watermark(2500).emit(3, 3000)
    sink = collect(env.dag.source(source).map(lambda n: n * 10))
    env.execute()
    assert sink.records == [(10, None), (20, 1000), (30, 3000)]
    assert sink.watermarks == [2500, END_OF_TIME]
    with pytest.raises(LifecycleError, match="executes once"):
        env.execute()


def test_split_and_union(env):
    numbers = env.dag.source(TestSource(range(5)))
    even, odd = numbers.split(lambda n: "odd" if n % 2 else "even", "even", "odd")
    odds, merged = collect(odd), collect(even.union(odd.flat_map(lambda n: [-n, -n])))
    env.execute()
    assert values_are(odds, [1, 3])
    assert values_are(merged, [0, -1, -1, 2, -3, -3, 4])
    assert merged.watermarks == [END_OF_TIME]


def test_connect(env):
    tiers = env.dag.source(TestSource([("a", "gold")])).key_by(first)
    orders = env.dag.source(TestSource([("a", 1), ("b", 2)])).key_by(first)
    sink = collect(orders.connect(tiers, Enrich()))
    env.execute()
    assert sink.values == [("a", 1, "gold"), ("b", 2, None)]


def test_an_idle_source_does_not_hold_back_a_union(env):
    quiet = env.dag.source(TestSource().idle().idle().idle())
    sink = collect(quiet.union(env.dag.source(TestSource().watermark(5).watermark(9))))
    env.execute()
    assert sink.watermarks[:2] == [5, 9]


def test_event_time_and_the_late_output(env):
    source = TestSource([("a", 1), ("a", 14), ("a", 2), ("a", 15), ("a", 3)])
    stream = env.dag.source(source, event_time=EventTime(lambda value: value[1], lag=5))
    windows = stream.key_by(first).window(10, int, add_amount, late="late")
    panes, late = collect(windows), collect(windows.side_output("late"))
    env.execute()
    assert panes.values == [Pane("a", 0, 10, 3), Pane("a", 10, 20, 29)]
    assert late.values == [("a", 3)]


def test_a_split_that_runs_ahead_makes_no_other_late(env):
    source = TestSource([("a", 100), ("a", 1), ("a", 200), ("a", 2)])
    stream = env.dag.source(source, splits=2, event_time=EventTime(lambda value: value[1]))
    panes = collect(stream.key_by(first).window(10, int, add_amount))
    env.execute()
    assert [pane.value for pane in panes.values] == [3, 100, 200]


def test_processing_time_follows_the_clock_that_is_given():
    clock = ManualClock()
    env = LocalTestEnvironment(clock=clock)
    stream = env.dag.source(TestSource("ab")).key_by(str).process(Count(), name="count")
    sink = collect(stream.map(lambda value: clock.set(1000) or value))
    env.execute()
    assert sink.values == [("a", 1), ("clock", "a", 1), ("b", 1)]
    assert env.state("count") == {"count": {"a": 1, "b": 1}}


def test_every_operators_error_is_listed(env):
    class BadClose(CollectSink):
        def close(self):
            raise OSError("disk full")

    numbers = env.dag.source(TestSource([2, 1, 0]))
    numbers.sink(FailingSink(1), name="fragile")
    numbers.map(lambda n: 1 / n, name="invert").sink(BadClose(), name="file")
    with pytest.raises(PipelineFailure, match="invert: ZeroDivisionError") as failure:
        env.execute()
    errors = {node: type(error) for node, error in failure.value.errors}
    assert errors == {"fragile": InjectedFailure, "invert": ZeroDivisionError, "file": OSError}
    assert env.checkpoints == []


@pytest.mark.parametrize("crash_after", range(1, 6))
@pytest.mark.parametrize("every", [1, 2])
def test_a_restored_pipeline_commits_each_result_once(crash_after, every):
    sink, fuse = TransactionalTestSink(), FailingSink(crash_after)

    def run(restore_from):
        env = LocalTestEnvironment(checkpoint_every=every, restore_from=restore_from)
        counts = env.dag.source(TestSource("abaaba")).key_by(str).process(Count())
        counts.sink(fuse)
        counts.sink(sink)
        return env, env.execute_collecting_errors()

    crashed, errors = run(None)
    assert len(errors) == 1
    assert len(sink.committed_values) == crash_after - crash_after % every
    assert run(crashed.checkpoints[-1] if crashed.checkpoints else None)[1] == []
    assert sink.committed_values == [("a", 1), ("b", 1), ("a", 2), ("a", 3), ("b", 2), ("a", 4)]


def test_a_source_is_acknowledged_only_after_the_commit():
    sink, acknowledged = TransactionalTestSink(), []

    class Acknowledging(TestSource):
        def acknowledge(self, position):
            acknowledged.append((position, len(sink.committed_values)))

    env = LocalTestEnvironment(checkpoint_every=2)
    env.dag.source(Acknowledging("abc")).sink(sink)
    env.execute()
    assert acknowledged == [(2, 2), (3, 3)]


def test_the_transactional_sink_shows_each_stage():
    committer = Committer(sink := TransactionalTestSink())
    committer.open(Context("job"))
    for checkpoint in (1, 2, 3):
        committer.write([checkpoint * 10])
        handle = committer.prepare(checkpoint)
    committer.write([40])
    committer.commit(1)
    committer.abort(3)
    assert (sink.commits, sink.pending_checkpoints, sink.aborts) == ([1], [2], [3])
    assert (sink.committed_values, sink.uncommitted_values) == ([10], [20, 40])
    with pytest.raises(StagedDataLost):
        sink.commit(handle)


def test_the_failing_sink_fails_once_at_its_limit():
    sink = FailingSink(2)
    with pytest.raises(InjectedFailure):
        sink.write([1, 2, 3])
    sink.write([4])
    assert sink.values == [1, 2, 4]


class TestMisuse:
    def test_a_swallowed_barrier(self, env):
        class Swallow(Operator):
            def on_barrier(self, barrier, out):
                pass

        env.dag.source(TestSource()).apply(Swallow).sink(CollectSink(), name="starved")
        with pytest.raises(PipelineFailure, match=r"starved: .*out\.forward\(barrier\)"):
            env.execute()

    def test_a_source_that_never_ends(self, env):
        class Silent(TestSource):
            def poll(self):
                return []

        env.dag.source(Silent())
        with pytest.raises(PipelineFailure, match="needs a source that ends"):
            env.execute()

    def test_a_checkpoint_of_another_job(self, env):
        env.dag.source(TestSource(), name="orders")
        env.execute()
        other = LocalTestEnvironment(restore_from=env.checkpoints[-1])
        other.dag.source(TestSource(), name="refunds")
        with pytest.raises(ValueError, match="state for orders"):
            other.execute()

    def test_a_node_of_the_wrong_kind(self, env):
        env.dag.source([1, 2])
        with pytest.raises(PipelineFailure, match=f"needs a {Source.__name__}"):
            env.execute()

    def test_a_graph_that_cannot_work(self, env):
        stream = env.dag.source(TestSource(), name="in")
        for build, advice in [
            (lambda: stream.window(1, int, max), r"key_by\(\) first"),
            (lambda: stream.map(str, name="in"), "another name"),
            (lambda: stream.union(Dag().source(TestSource())), "one Dag"),
            (lambda: stream.key_by(str).connect(stream, Enrich()), "both of them or neither"),
        ]:
            with pytest.raises(ValueError, match=advice):
                build()

    def test_a_sink_in_memory_sent_to_another_process(self):
        with pytest.raises(TypeError, match="give the test sink a path"):
            pickle.dumps(CollectSink())
