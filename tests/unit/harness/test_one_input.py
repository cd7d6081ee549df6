import threading

import pytest

from rig.engine import (
    Barrier,
    Batch,
    FlatMap,
    Map,
    Operator,
    ProcessFunction,
    Timed,
    UnserialisableState,
    Watermark,
)
from rig.harness import (
    FailurePoint,
    InjectedFailure,
    LifecycleError,
    OneInputOperatorHarness,
    OutputCapture,
    TwoInputOperatorHarness,
    keyed_process_function_harness,
    process_function_harness,
)
from tests.unit.harness.subjects import Count, counter

pytestmark = pytest.mark.usefixtures("hermetic")


class TestCapture:
    def test_a_stateless_operator_needs_no_harness(self):
        capture, operator = OutputCapture(), FlatMap(lambda n: [n, n * 10])
        assert capture.empty
        for element in (Batch.of([1], 5), Watermark(7), Barrier(3), Batch.of([2])):
            operator.process(element, capture.emitter)

        assert capture.values == [1, 10, 2, 20]
        assert capture.records == [(1, 5), (10, 5), (2, None), (20, None)]
        assert (capture.watermarks, capture.barriers) == ([7], [Barrier(3)])
        assert (capture.value_count, capture.count_values(lambda n: n > 5)) == (4, 2)
        assert capture.any_value(lambda n: n == 20)
        assert not capture.any_value(lambda n: n == 3)

    def test_taking_events_starts_a_new_phase(self):
        capture = OutputCapture()
        capture.emitter.emit("a", 1)
        capture.emitter.forward(Watermark(1))
        assert capture.take_events() == [Batch(["a"], [1]), Watermark(1)]
        capture.emitter.emit("b")
        assert capture.values == ["b"]
        capture.clear()
        assert capture.empty


class TestLifecycle:
    def test_transitions_are_logged(self):
        with counter() as harness:
            harness.process_element("a")
            harness.process_watermark(1)
            harness.advance_processing_time_by(1)
            harness.snapshot()
            harness.flush()
        expected = ["open", "process", "watermark", "time", "snapshot", "flush", "close"]
        assert harness.transitions == expected

    @pytest.mark.parametrize(
        "use",
        [
            lambda harness: harness.process_element("a"),
            lambda harness: harness.process_batch(["a"]),
            lambda harness: harness.process_watermark(1),
            lambda harness: harness.advance_processing_time_to(1),
            lambda harness: harness.snapshot(),
            lambda harness: harness.flush(),
            lambda harness: harness.close(),
        ],
    )
    def test_only_an_open_harness_can_be_driven(self, use):
        harness = counter()
        with pytest.raises(LifecycleError, match=r"Call open\(\) first"):
            use(harness)
        harness.open().close()
        with pytest.raises(LifecycleError, match="closed"):
            use(harness)

    def test_setting_up_comes_before_opening(self):
        with counter() as harness:
            snapshot = harness.snapshot()
            for use in (
                harness.open,
                lambda: harness.restore_from(snapshot),
                lambda: harness.register_side_output("late"),
            ):
                with pytest.raises(LifecycleError, match="already open"):
                    use()
        with pytest.raises(LifecycleError, match="twice"):
            counter().restore_from(snapshot).restore_from(snapshot)

    def test_a_failing_close_is_reported_unless_it_would_hide_another_error(self):
        class BadClose(Operator):
            def close(self):
                raise OSError("close")

        with pytest.raises(OSError, match="close"), OneInputOperatorHarness(BadClose()):
            pass
        with pytest.raises(NotImplementedError), OneInputOperatorHarness(BadClose()) as harness:
            harness.process_element(1)

    @pytest.mark.parametrize(
        "misuse",
        [
            lambda: OneInputOperatorHarness(Count()),
            lambda: OneInputOperatorHarness(Map),
            lambda: TwoInputOperatorHarness(Map(str)),
            lambda: process_function_harness(Map(str)),
        ],
    )
    def test_the_wrong_kind_of_subject_is_pointed_to_its_harness(self, misuse):
        with pytest.raises(TypeError, match="goes in"):
            misuse()

    def test_an_operator_that_drops_watermarks_loses_them(self):
        class Careless(Operator):
            def process(self, element, out):
                if isinstance(element, Batch):
                    out.emit_batch(element)

        with OneInputOperatorHarness(Careless()) as harness:
            harness.process_batch([1, 2], 5)
            harness.process_watermark(9)
            assert harness.output.events == [Batch([1, 2], [5, 5])]


class TestTime:
    def test_time_never_moves_backwards(self):
        with counter(start_time=50) as harness:
            harness.process_watermark(10)
            for move in (
                lambda: harness.set_processing_time(49),
                lambda: harness.advance_processing_time_by(-1),
                lambda: harness.process_watermark(9),
            ):
                with pytest.raises(ValueError, match="never moves backwards"):
                    move()
            assert (harness.processing_time, harness.current_watermark) == (50, 10)

    def test_setting_the_time_fires_nothing(self):
        with counter() as harness:
            harness.process_element("a")
            harness.set_processing_time(5000)
            assert harness.has_processing_time_timer(1000, "a")
            harness.advance_processing_time_by(0)
            assert harness.output.records[1:] == [Timed(("clock", "a", 1))]

    def test_timers_fire_in_order_of_time_then_key(self):
        with counter() as harness:
            for key, timestamp in [("c", 1), ("b", 2), ("a", 2), ("a", 2), ("a", 3)]:
                harness.process_element(key, timestamp)
            assert harness.event_time_timers == [(1001, "c"), (1002, "a"), (1002, "b"), (1003, "a")]
            harness.output.clear()
            harness.process_watermark(1002)
            fired = [("event", "c", 1), ("event", "a", 3), ("event", "b", 1)]
            assert harness.output.events == [Batch(fired, [1001, 1002, 1002]), Watermark(1002)]
            assert harness.event_time_timers == [(1003, "a")]

    def test_a_deleted_timer_is_neither_listed_nor_fired(self):
        class Postpone(ProcessFunction):
            def process(self, value, ctx, out):
                ctx.delete_event_timer(value - 1)
                ctx.register_event_timer(value)
                ctx.register_processing_timer(value)

            def on_event_timer(self, timestamp, ctx, out):
                out.emit(timestamp)

        with keyed_process_function_harness(Postpone(), lambda value: "a") as harness:
            harness.process_batch([1, 2])
            assert harness.event_time_timers == [(2, "a")]
            assert harness.processing_time_timers == [(1, "a"), (2, "a")]
            harness.process_watermark(5)
            assert harness.output_values == [2]

    def test_a_timer_registered_during_a_fire_waits_for_the_next_advance(self):
        class Tick(ProcessFunction):
            def process(self, value, ctx, out):
                ctx.register_processing_timer(1)
                ctx.register_processing_timer(50)

            def on_processing_timer(self, timestamp, ctx, out):
                out.emit(timestamp)
                ctx.register_processing_timer(timestamp + 1)
                ctx.delete_processing_timer(50)

        with process_function_harness(Tick()) as harness:
            harness.process_element(None)
            harness.advance_processing_time_to(100)
            assert harness.output_values == [1]
            harness.advance_processing_time_to(100)
            assert harness.output_values == [1, 2]


class TestState:
    def test_state_is_read_and_seeded_by_key(self):
        with counter() as harness:
            harness.seed_state("bob", "count", 41)
            harness.process_batch(["bob", "alice"])
            assert harness.output_values == [("bob", 42), ("alice", 1)]
            assert harness.known_keys("count") == ["alice", "bob"]
            assert harness.state_value("bob", "count") == 42
            assert harness.state_value("carol", "count") is None
            with pytest.raises(LookupError, match=r"no slot 'cuont', only \['count'\]"):
                harness.seed_state("bob", "cuont", 1)

    def test_a_restored_harness_has_the_state_timers_and_time(self):
        with counter(start_time=7) as harness:
            harness.process_element("a", 5)
            harness.process_watermark(3)
            snapshot = harness.snapshot(9)
            harness.process_element("a", 6)
        with counter().restore_from(snapshot) as restored:
            assert (restored.processing_time, restored.current_watermark) == (7, 3)
            assert restored.has_event_time_timer(1005, "a")
            restored.process_watermark(2000)
            restored.advance_processing_time_to(2000)
            assert restored.output_values == [("event", "a", 1), ("clock", "a", 1)]

    def test_a_snapshot_shares_nothing_with_the_operators_on_either_side(self):
        with counter() as harness:
            harness.seed_state("a", "count", {"seen": [1]})
            snapshot = harness.snapshot()
            harness.state_value("a", "count")["seen"].append(2)
        for _ in range(2):
            with counter().restore_from(snapshot) as restored:
                assert restored.state_value("a", "count") == {"seen": [1]}
                restored.state_value("a", "count")["seen"].append(3)

    @pytest.mark.parametrize(
        ("key", "value"), [("a", threading.Lock()), ("a", lambda: 0), (1.5, 0)]
    )
    def test_state_that_cannot_be_saved_fails_the_snapshot_by_name(self, key, value):
        with counter() as harness:
            harness.seed_state(key, "count", value)
            with pytest.raises(UnserialisableState, match="slot 'count'"):
                harness.snapshot()
            harness.runtime.slots["count"].clear()
            assert harness.snapshot(2).checkpoint == 2

    def test_a_side_output_must_be_registered(self):
        class Divert(ProcessFunction):
            def process(self, value, ctx, out):
                out.emit_to("odd", value)

        with keyed_process_function_harness(Divert(), str).register_side_output("odd") as harness:
            harness.process_element(1, 5)
            assert harness.side_outputs["odd"].records == [(1, 5)]
        with process_function_harness(Divert()) as harness:
            for use in (harness.process_element, harness.side_output_values):
                with pytest.raises(LookupError, match=r"register_side_output\('odd'\)"):
                    use("odd")


class TestFailures:
    @pytest.mark.parametrize(
        ("point", "output"),
        [
            (FailurePoint.BEFORE_PROCESS_ELEMENT, []),
            (FailurePoint.AFTER_PROCESS_ELEMENT, [("a", 1)]),
        ],
    )
    def test_an_element_fails_before_or_after_its_effect(self, point, output):
        with counter() as harness:
            harness.failures.fail_once(point)
            with pytest.raises(InjectedFailure):
                harness.process_element("a")
            assert harness.output_values == output
            harness.process_element("a")
            assert harness.failures.injected_count == 1

    @pytest.mark.parametrize(
        ("point", "advance", "kind"),
        [
            (FailurePoint.ON_EVENT_TIME_TIMER, "process_watermark", "event"),
            (FailurePoint.ON_PROCESSING_TIME_TIMER, "advance_processing_time_to", "clock"),
        ],
    )
    def test_a_timer_that_failed_fires_on_a_retry(self, point, advance, kind):
        with counter() as harness:
            harness.process_batch("abc", 0)
            harness.output.clear()
            harness.failures.fail_on_nth(point, 2)
            with pytest.raises(InjectedFailure, match="key='b'"):
                getattr(harness, advance)(1000)
            assert harness.output_values == [(kind, "a", 1)]
            getattr(harness, advance)(1000)
            assert harness.output_values == [(kind, key, 1) for key in "abc"]

    def test_a_predicate_fails_every_match(self):
        with counter() as harness:
            harness.failures.fail_when(FailurePoint.DURING_SNAPSHOT, lambda id: id % 2)
            harness.snapshot(2)
            for checkpoint in (3, 5):
                with pytest.raises(InjectedFailure):
                    harness.snapshot(checkpoint)
            assert harness.failures.injected_count == 2

    def test_a_rule_that_could_never_fire_is_refused(self):
        with pytest.raises(ValueError, match="counted from 1"):
            counter().failures.fail_on_nth(FailurePoint.DURING_SNAPSHOT, 0)
        with pytest.raises(ValueError, match="during_snapshot"):
            counter().failures.fail_once("snapshot")
