"""A scenario must fail when the protocol is broken, and must not pass when it has shown nothing."""

from dataclasses import replace
from functools import partial

import pytest

from rig.contracts import SinkSubject
from rig.harness import TransactionalTestSink
from rig.qualify import subjects
from rig.qualify.scenarios import MATRIX, Scenario, general, kafka_2pc
from rig.qualify.scenarios.pins import seen
from tests.qualification import mutants


@pytest.fixture
def two_phase(kafka):
    return subjects.kafka_2pc(kafka)


@pytest.fixture
def recoverable(tmp_path):
    create = partial(TransactionalTestSink, tmp_path / "ledger")
    return SinkSubject(create, lambda: create().committed_values)


@pytest.mark.parametrize(
    ("mutant", "scenario", "sink", "defect"),
    [
        (mutants.without_suppression, kafka_2pc.fenced_partial_commit, "two_phase", "duplicate"),
        (mutants.without_receipts, kafka_2pc.fenced_partial_commit, "two_phase", "duplicate"),
        (mutants.without_resolution, kafka_2pc.kill_in_the_ack_window, "two_phase", "duplicate"),
        (mutants.presuming_commit, MATRIX["sink.before_commit"], "two_phase", "missing"),
        (mutants.without_the_rewind, general.failed_checkpoint_rewinds, "two_phase", "missing"),
        (
            mutants.committing_before_the_marker,
            MATRIX["coordinator.before_completed_marker"],
            "recoverable",
            "duplicate",
        ),
        (
            mutants.swapping_partitions,
            kafka_2pc.worker_and_coordinator_failover,
            "two_phase",
            "incorrect",
        ),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_the_oracle_catches_a_mutant(mutant, scenario, sink, defect, kafka, tmp_path, request):
    outcome = scenario.run(request.getfixturevalue(sink), kafka, tmp_path / "job", prelude=mutant)
    assert outcome.verdict == "FAIL", str(outcome)
    assert outcome.comparison is not None, str(outcome)
    assert outcome.comparison.defects[defect], str(outcome)


def test_untimed_output_is_repeated_and_the_bound_is_tight(two_phase, kafka, tmp_path):
    scenario = kafka_2pc.untimed_output_repeats_one_interval
    outcome = scenario.run(two_phase, kafka, tmp_path / "job")
    assert outcome, str(outcome)
    committed = [event["records"] for event in outcome.events if event["kind"] == "resolved"]
    assert outcome.comparison.defects["duplicate"] == sum(committed) > 0


def test_a_fault_that_never_fires_or_a_branch_not_taken_is_no_pass(recoverable, kafka, tmp_path):
    def script(run):
        run.arm("worker-0", "sink.between_commit_and_receipt")

    outcome = Scenario("idle", script, [seen("fell_back")]).run(recoverable, kafka, tmp_path / "j")
    assert outcome.comparison.exact
    assert outcome.verdict == "INCONCLUSIVE"
    assert "exit at sink.between_commit_and_receipt never fired" in str(outcome)
    assert "Not so: 1 or more 'fell_back' events" in str(outcome)


def test_an_orphan_that_is_left_behind_fails(recoverable, kafka, tmp_path):
    class Untidy(TransactionalTestSink):
        def abort(self, handle):
            pass

    create = partial(Untidy, tmp_path / "ledger")
    subject = replace(recoverable, create=create, leftovers=lambda: create().pending_checkpoints)
    outcome = MATRIX["sink.after_prepare"].run(subject, kafka, tmp_path / "job")
    assert outcome.comparison.exact
    assert outcome.verdict == "FAIL"
    assert "Left behind" in str(outcome)


def test_a_sink_that_cannot_recover_fails_with_its_error(recoverable, kafka, tmp_path):
    class Amnesiac(TransactionalTestSink):
        def open(self, context):
            super().open(replace(context, pending=()))

    subject = replace(recoverable, create=partial(Amnesiac, tmp_path / "ledger"))
    outcome = MATRIX["sink.before_commit"].run(subject, kafka, tmp_path / "job")
    assert outcome.verdict == "FAIL"
    assert "StagedDataLost" in outcome.result.reason
