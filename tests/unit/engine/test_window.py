from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig.engine import Pane, TumblingWindow
from rig.harness import (
    OneInputOperatorHarness,
    TestSequence,
    deterministic_shuffle,
    recovers_at_every_cut,
    values_are_unordered,
)
from rig.harness.strategies import out_of_order_sequences
from tests.unit.harness.subjects import first, sum_window

PURCHASES = st.tuples(st.sampled_from("abc"), st.integers(0, 9))
SEEDED = settings(derandomize=True, deadline=None, database=None)


def test_a_window_fires_when_the_watermark_reaches_its_last_instant():
    with sum_window() as harness:
        for value, timestamp in [(("a", 2), 0), (("b", 7), 5), (("a", 3), 999), (("a", 1), 1000)]:
            harness.process_element(value, timestamp)
        harness.process_watermark(998)
        assert harness.output_values == []
        harness.process_watermark(999)
        assert harness.output.records == [(("a", 0, 1000, 5), 999), (("b", 0, 1000, 7), 999)]
        assert harness.known_keys("windows") == ["a"]


def test_a_record_within_the_lateness_fires_again_and_a_later_one_is_set_aside():
    with sum_window(allowed_lateness=500) as harness:
        harness.process_element(("a", 2), 10)
        harness.process_watermark(1498)
        harness.process_element(("a", 3), 20)
        harness.process_watermark(1499)
        harness.process_element(("a", 4), 30)
        assert [pane.value for pane in harness.output_values] == [2, 5]
        assert harness.side_output_values("late") == [("a", 4)]
        assert harness.runtime.metrics == {"late_records": 1}
        assert harness.known_keys("windows") == harness.event_time_timers == []


def test_firing_again_leaves_the_earlier_pane_as_it_was():
    window = TumblingWindow(10, first, list, list.__iadd__, allowed_lateness=10)
    with OneInputOperatorHarness(window) as harness:
        TestSequence().element("ax", 0).watermark(9).element("ay", 0).replay(harness)
        assert ["".join(pane.value) for pane in harness.output_values] == ["ax", "axay"]


def test_the_end_of_the_input_fires_only_what_has_not_fired():
    with sum_window(allowed_lateness=5000) as harness:
        TestSequence().element(("a", 1), -1).watermark(0).element(("a", 2), 5).replay(harness)
        harness.flush()
        harness.flush()
        assert harness.output_values == [Pane("a", -1000, 0, 1), Pane("a", 0, 1000, 2)]


def test_a_restored_window_comes_to_the_same_result():
    rest = TestSequence().element(("a", 3), 20).watermark(999)
    with sum_window() as original:
        original.process_element(("a", 2), 10)
        snapshot = original.snapshot()
        rest.replay(original)
    with sum_window().restore_from(snapshot) as restored:
        rest.replay(restored)
    assert restored.output_values == original.output_values == [Pane("a", 0, 1000, 5)]


@pytest.mark.parametrize("seed", range(10))
def test_order_within_a_window_does_not_matter(seed):
    with sum_window() as harness:
        harness.process_batch(deterministic_shuffle([("a", 2), ("b", 7), ("a", 3)], seed), 100)
        harness.process_watermark(1000)
    assert values_are_unordered(harness.output, [("a", 0, 1000, 5), ("b", 0, 1000, 7)])


def test_misuse_is_explained():
    with sum_window() as harness, pytest.raises(ValueError, match="a timestamp"):
        harness.process_element(("a", 1))
    with pytest.raises(ValueError, match="size of 1 or more"):
        sum_window(0)


def plain_windows(sequence, size, lateness):
    sums, panes, late, watermark = Counter(), [], [], -1
    for method, arguments in sequence.steps:
        if method == "process_element":
            (key, amount), end = arguments[0], (arguments[1] // size + 1) * size
            if end - 1 + lateness <= watermark:
                late.append(arguments[0])
                continue
            sums[end, key] += amount
            due = [(end, key)] if end - 1 <= watermark else []
        else:
            previous, watermark = watermark, arguments[0] if arguments else float("inf")
            due = sorted(window for window in sums if previous < window[0] - 1 <= watermark)
        panes += [(key, end - size, end, sums[end, key]) for end, key in due]
    return panes, late


@settings(SEEDED, max_examples=300)
@given(out_of_order_sequences(PURCHASES, late=True), st.integers(1, 12), st.integers(0, 12))
def test_the_window_agrees_with_plain_python(sequence, size, lateness):
    with sum_window(size, allowed_lateness=lateness) as harness:
        sequence.replay(harness)
    output = harness.output_values, harness.side_output_values("late")
    assert output == plain_windows(sequence, size, lateness)
    assert harness.known_keys("windows") == []


@settings(SEEDED, max_examples=40)
@given(out_of_order_sequences(PURCHASES, late=True, max_size=12))
def test_the_window_recovers_at_every_cut(sequence):
    assert recovers_at_every_cut(lambda: sum_window(5, allowed_lateness=5), sequence)
