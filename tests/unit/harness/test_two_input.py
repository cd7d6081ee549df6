import pytest

from rig.engine import Barrier, Idle
from rig.harness import TestSequence, recovers_at_every_cut
from tests.unit.harness.subjects import enricher

pytestmark = pytest.mark.usefixtures("hermetic")


@pytest.fixture
def harness():
    with enricher() as harness:
        yield harness


def test_the_inputs_share_keyed_state(harness):
    harness.process_right(("a", "gold"), 0)
    harness.process_left(("a", 1))
    harness.process_left(("b", 2))
    assert harness.output_values == [("a", 1, "gold"), ("b", 2, None)]
    assert harness.state_value("a", "latest") == "gold"


def test_the_operator_sees_the_lower_watermark(harness):
    harness.process_right(("a", "gold"), 0)
    assert harness.process_left_watermark(500) is None
    assert harness.process_right_watermark(50) == 50
    assert harness.has_event_time_timer(100, "a")
    assert harness.process_right_watermark(900) == 500
    assert harness.known_keys("latest") == []
    assert harness.output.watermarks == [50, 500]


def test_an_idle_input_holds_nothing_back_and_rejoins_at_the_current_watermark(harness):
    harness.process_left_watermark(500)
    assert harness.mark_right_idle() == 500
    assert harness.process_left_watermark(600) == 600
    assert harness.process_right_watermark(100) is None
    assert harness.process_left_watermark(900) is None
    assert harness.process_right_watermark(700) == 700


def test_a_record_ends_idleness(harness):
    harness.mark_left_idle()
    harness.process_left(("a", 1))
    assert harness.process_right_watermark(100) is None


def test_idleness_passes_on_when_both_inputs_are_idle(harness):
    harness.mark_left_idle()
    assert harness.output.empty
    assert harness.mark_right_idle() is None
    assert harness.output.events == [Idle()]


def test_a_snapshot_sends_one_aligned_barrier(harness):
    harness.snapshot(4)
    assert harness.output.barriers == [Barrier(4)]


def test_each_inputs_watermark_survives_a_crash():
    sequence = (
        TestSequence()
        .call("process_right", ("a", "gold"), 0)
        .call("process_left_watermark", 500)
        .call("process_left", ("a", 1))
        .call("process_right_watermark", 200)
        .call("mark_right_idle")
        .call("process_left_watermark", 600)
        .call("process_left", ("a", 2))
    )
    assert recovers_at_every_cut(enricher, sequence)
