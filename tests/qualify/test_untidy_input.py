"""Input as real logs have it. Each kind catches a pipeline that survives plain crashes."""

from pathlib import Path

import pytest

from rig.oracle import BadInput
from rig.qualify.record.folder import RunFolder
from rig.qualify.record.history import InputHad, entries
from rig.verdict import Verdict
from tests.qualify.support import fired_at_sites, pipeline

nightly = pytest.mark.nightly
TIDY = ["aborted-input", "empty-transactions"]
EXTRAS = ["added-partitions", "poison", "repeated-input", "tombstones"]
FLAWS = [
    ("starts-at-the-end", "start~empty-partition", "missing", {}),
    ("counts", "start~compacted-input", "duplicate", {"skip": TIDY}),
    ("skips-one", "retention", "missing", {}),
    ("reads-by-pattern", "neighbour:kafka", "foreign", {"lanes": 1}),
]


@pytest.fixture
def untidy(qualify):
    def run(flaw, to="postgres", **options):
        options = {"workload": "copy", "settle": 0.5, "seed": 1, "narrow": False} | options
        return qualify(pipeline("untidy", flaw, to), to=to, **options)

    return run


def test_a_right_pipeline_copes_with_all_of_it(untidy):
    faults = ["start~compacted-input", "retention"]
    result = untidy("none", replay=faults, add=EXTRAS)
    assert result.passed, result
    assert fired_at_sites(result) == faults
    [had] = entries(InputHad, RunFolder.open(Path(result.folder)).trial(1).history())
    assert had.features == ["empty-transactions", "poison", "repeated-input", "tombstones"]


def test_a_partition_that_was_empty_at_the_crash_must_be_read_from_its_start(untidy):
    assert untidy("starts-at-the-end", replay=["start~empty-partition"]).forbidden == ["missing"]


def test_what_no_input_can_have_is_refused(qualify):
    with pytest.raises(BadInput, match="No input of this pipeline can have --add tombstones"):
        qualify(["true"], workload="copy", from_="files", to="files", add="tombstones")


@nightly
@pytest.mark.parametrize(("flaw", "fault", "defect", "options"), FLAWS[:3])
def test_a_plain_crash_does_not_show_the_flaw(untidy, flaw, fault, defect, options):
    result = untidy(flaw, replay=["kill-after:postgres.COMMIT", "kill", "sigterm"], **options)
    assert result.passed, result


@nightly
@pytest.mark.parametrize(("flaw", "fault", "defect", "options"), FLAWS)
def test_its_own_fault_does(untidy, flaw, fault, defect, options):
    result = untidy(flaw, replay=[fault], **options)
    assert defect in result.forbidden, result


@nightly
@pytest.mark.parametrize("to", ["postgres", "mysql"])
def test_the_planned_faults_are_survived(untidy, to):
    families = ["empty-partition", "added-partitions", "compacted-input", "retention", "neighbour"]
    result = untidy("none", to, only=[*families, "kill"], require=families, add=EXTRAS, watch=0)
    assert result.passed, result
    assert {fault.kind for fault in result.faults} >= {*families}


@nightly
def test_transactions_without_records_move_the_offsets(untidy):
    result = untidy("counts", replay=["kill", "kill"], skip=["aborted-input"])
    assert "duplicate" in result.forbidden, result


@nightly
def test_another_jobs_prepared_transaction_must_be_left_alone(untidy):
    assert untidy("settles-every-transaction", "mysql", replay=["kill"]).passed
    result = untidy("settles-every-transaction", "mysql", replay=["neighbour:mysql"])
    assert result.verdict is Verdict.FAIL, result
    assert result.reason == "It settled another job's prepared transaction in mysql."


@nightly
@pytest.mark.parametrize(
    ("flaw", "extra", "fault", "kind"),
    [
        ("trusts-its-input", "repeated-input", "kill", "duplicate"),
        ("copies-tombstones", "tombstones", "kill", "foreign"),
        ("dies-of-poison", "poison", "kill", "stall"),
        ("lists-partitions-once", "added-partitions", "start~added-partitions", "stall"),
    ],
)
def test_an_extra_is_only_for_those_who_ask(untidy, flaw, extra, fault, kind):
    assert untidy(flaw, replay=["kill"]).passed
    result = untidy(flaw, replay=[fault], add=[extra], deadline=15)
    assert result.verdict is Verdict.FAIL, result
    assert kind in result.findings[0].kinds
