from itertools import islice

import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

from rig.engine import Batch, Operator, ProcessFunction, Watermark
from rig.harness import (
    OneInputOperatorHarness,
    OutputCapture,
    TestSequence,
    contains_value,
    deterministic_shuffle,
    process_function_harness,
    recovers_at_every_cut,
    values_are,
    values_are_unordered,
    watermarks_are_monotonic,
)
from rig.harness.sequence import splitmix64
from rig.harness.strategies import out_of_order_records, out_of_order_sequences
from tests.unit.harness.subjects import counter

SEQUENCE = (
    TestSequence()
    .element("a", 1)
    .element("b", 2)
    .watermark(1001)
    .element("a")
    .advance_processing_time_to(1000)
    .flush()
)
SEEDED = settings(derandomize=True, deadline=None, database=None)


def captured(*values):
    capture = OutputCapture()
    capture.emitter.emit_batch(Batch.of(values))
    return capture


class TestAssertions:
    def test_a_difference_is_located_and_listed(self):
        assert values_are(captured(1, 2), [1, 2])
        result = values_are(captured(1, 5, 3), [1, 2, 3, 4])
        assert not result
        assert result.message.splitlines() == [
            "The values differ at index 1: expected 2, got 5",
            "  missing: [2, 4]",
            "  unexpected: [5]",
        ]
        assert "only the order" in values_are(captured(2, 1), [1, 2]).message
        assert "expected no more, got 1" in values_are(captured(1), []).message

    @pytest.mark.parametrize(("a", "b"), [(1, 2), ({"n": 1}, {"n": 2})])
    def test_unordered_values_are_a_multiset(self, a, b):
        assert values_are_unordered(captured(a, b, a), [a, a, b])
        result = values_are_unordered(captured(a, b, a), [a, b, b])
        assert not result
        assert f"missing: [{b}]\n  unexpected: [{a}]" in repr(result)

    def test_unhashable_values_are_matched_by_equality_and_not_by_looks(self):
        assert values_are_unordered(captured({"n": 1}, {"n": 2}), [{"n": 2.0}, {"n": 1}])
        assert not values_are_unordered(captured([1], (1,)), [[1], [1]])

    def test_unhashable_values_are_not_each_compared_with_all(self):
        class Row(dict):
            def __eq__(self, other):
                comparisons.append(other)
                return super().__eq__(other)

        comparisons, rows = [], [Row(id=[n]) for n in range(200)]
        assert values_are_unordered(captured(*map(Row, reversed(rows))), rows)
        assert len(comparisons) <= 2 * len(rows)

    def test_a_long_listing_is_cut_short(self):
        assert contains_value(captured(1, 2), 2)
        result = contains_value(captured(*range(1000)), -1)
        assert not result
        assert result.message.endswith("9] and 990 more")

    def test_a_watermark_that_goes_back_is_named(self):
        capture = OutputCapture()
        for time in (1, 5, 5):
            capture.emitter.forward(Watermark(time))
        assert watermarks_are_monotonic(capture)
        capture.emitter.forward(Watermark(4))
        result = watermarks_are_monotonic(capture)
        assert (result.passed, result.message) == (False, "Watermark 3 goes back from 5 to 4")


class TestShuffle:
    def test_the_generator_is_splitmix64(self):
        expected = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
        assert list(islice(splitmix64(0), 3)) == expected

    @pytest.mark.parametrize(
        ("seed", "order"), [(0, "gdcjibehaf"), (1, "ecibjdaghf"), (2**64 - 1, "dechfaibjg")]
    )
    def test_orders_never_change(self, seed, order):
        assert "".join(deterministic_shuffle("abcdefghij", seed)) == order

    def test_every_order_comes_up(self):
        assert len({tuple(deterministic_shuffle("abcd", seed)) for seed in range(200)}) == 24


@pytest.mark.usefixtures("hermetic")
class TestEveryCut:
    def test_a_sequence_prints_as_the_code_that_builds_it(self):
        assert eval(repr(SEQUENCE)).steps == SEQUENCE.steps

    def test_state_and_timers_recover(self):
        assert recovers_at_every_cut(counter, SEQUENCE)

    def test_state_in_an_attribute_is_caught_at_the_first_cut_that_shows_it(self):
        class Forgetful(ProcessFunction):
            seen_b = False

            def process(self, value, ctx, out):
                out.emit_to("notes", self.seen_b)
                self.seen_b |= value == "b"

        result = recovers_at_every_cut(
            lambda: process_function_harness(Forgetful()).register_side_output("notes"), SEQUENCE
        )
        assert not result
        assert "cut 2, after process_element('b', 2)" in result.message
        assert "records of 'notes' differ at index 2" in result.message

    @pytest.mark.parametrize("emits", [True, False])
    def test_a_buffer_must_be_emitted_at_the_barrier(self, emits):
        class Buffering(Operator):
            def open(self):
                self.held = []

            def on_batch(self, batch, out):
                self.held += batch.values

            def flush(self, out):
                out.emit_batch(Batch.of(self.held))
                self.held = []

            def on_barrier(self, barrier, out):
                if emits:
                    self.flush(out)
                self.held = []
                out.forward(barrier)

        result = recovers_at_every_cut(lambda: OneInputOperatorHarness(Buffering()), SEQUENCE)
        assert result.passed == emits

    def test_an_error_after_a_restore_names_the_cut(self):
        class Cached(ProcessFunction):
            def process(self, value, ctx, out):
                if not ctx.value_state("ready").get():
                    ctx.value_state("ready").set(True)
                    self.table = {}
                out.emit(len(self.table))

        with pytest.raises(AttributeError, match="crash at cut 1"):
            recovers_at_every_cut(lambda: process_function_harness(Cached()), SEQUENCE)

    def test_an_operator_that_survives_the_crash_is_refused(self):
        operator = Operator()
        with pytest.raises(ValueError, match="make a new one"):
            recovers_at_every_cut(lambda: OneInputOperatorHarness(operator), TestSequence())


def has_late_record(sequence):
    watermark = -1
    for method, arguments in sequence.steps:
        if method == "process_watermark":
            assert arguments[0] > watermark
            watermark = arguments[0]
        elif method == "process_element" and arguments[1] <= watermark:
            return True
    return False


class TestStrategies:
    @SEEDED
    @given(out_of_order_records(st.none(), disorder=5))
    def test_disorder_is_bounded(self, records):
        times = [record.timestamp for record in records]
        assert all(max(times[: i + 1]) - time <= 5 for i, time in enumerate(times))

    @SEEDED
    @given(out_of_order_sequences(st.none()))
    def test_no_record_is_late_unless_asked(self, sequence):
        assert not has_late_record(sequence)

    def test_late_records_come_when_asked(self):
        late = out_of_order_sequences(st.none(), late=True)
        assert len(find(late, has_late_record, settings=SEEDED).steps) > 2
