"""A subtly wrong pipeline gets FAIL, with the fault that broke it."""

import shlex

import pytest

from rig.faults import Fault
from tests.qualify.support import example, pipeline

nightly = pytest.mark.nightly


def test_the_demo_fails_and_its_printed_replay_fails_again(start_rig):
    rig = start_rig("postgres")
    rig.qualify("--workload copy --to postgres --no-narrow", example("wrong"))
    assert rig.wait() == 1, rig.printed
    result = rig.result
    assert (result.claimed, result.observed) == ("exactly-once", "at-least-once")
    assert result.replay.faults == ["kill-after:postgres.COMMIT/output"]
    [finding] = result.findings
    assert (finding.before, finding.after) == ("postgres.COMMIT/output", "kafka.OffsetCommit/input")
    assert "== COMMIT/output ==" in rig.printed
    assert result.replay.command in rig.printed

    rig.start(*shlex.split(result.replay.command)[1:])
    assert rig.wait() == 1, rig.printed
    assert "duplicate rows. The last fault: killed after the server ran" in rig.printed


def test_a_failure_is_narrowed_to_the_one_fault_that_causes_it(quickly):
    result = quickly(
        pipeline("flawed", "offsets-first"),
        workload="copy",
        to="postgres",
        claim="at-least-once",
        only=["kill-after"],
    )
    assert result.forbidden == ["missing"], result
    assert result.observed == "at-most-once"
    assert result.replay.faults == ["kill-after:kafka.OffsetCommit/input"]
    assert result.replay.reproduced


def flaw(name, store, workload, claim, family, defect, marks=()):
    return pytest.param(name, store, workload, claim, family, defect, id=name, marks=marks)


@pytest.mark.parametrize(
    ("name", "store", "workload", "claim", "family", "defect"),
    [
        flaw("state-in-a-file", "postgres", "running-total", "exactly", "kill-after", "incorrect"),
        flaw("rewrites-its-output", "redis", "copy", "exactly", "kill-after", "vanished"),
        flaw("unfenced", "postgres", "copy", "exactly", "zombie", "duplicate"),
        flaw(
            "commits-in-the-background",
            "redis",
            "copy",
            "at-least",
            "stall-kill",
            "missing",
            nightly,
        ),
        flaw(
            "shrugs-at-conflicts",
            "postgres",
            "copy",
            "at-least",
            "transient-error",
            "missing",
            nightly,
        ),
        flaw("gives-up-quietly", "postgres", "copy", "at-least", "outage", "missing", nightly),
        flaw("swallows-errors", "postgres", "copy", "at-least", "error", "missing", nightly),
        # A lost update leaves a stale row, or none if it was its key's first.
        flaw(
            "latest-offsets-first",
            "postgres",
            "latest",
            "effectively",
            "kill-before",
            "incorrect missing",
            nightly,
        ),
        flaw(
            "two-transactions", "postgres", "copy", "exactly", "kill-before", "duplicate", nightly
        ),
        flaw(
            "offsets-outside-multi", "redis", "copy", "exactly", "kill-after", "duplicate", nightly
        ),
        flaw(
            "offsets-outside-transaction",
            "kafka",
            "copy",
            "exactly",
            "kill-after",
            "duplicate",
            nightly,
        ),
    ],
)
def test_a_flaw_is_found(quickly, name, store, workload, claim, family, defect):
    options = {"claim": f"{claim}-once", "only": [family], "budget": 60, "narrow": False}
    result = quickly(pipeline("flawed", name), workload=workload, to=store, **options)
    assert result.verdict == "FAIL", result
    assert set(defect.split()) & set(result.forbidden), result
    assert Fault.parse(result.findings[0].faults[-1]).action == family


@pytest.mark.nightly
def test_the_default_plan_soon_refuses_a_write_inside_a_transaction(qualify):
    command = pipeline("flawed", "aborts-without-rewinding")
    options = {
        "skip": ["kill-after", "kill-before", "kill-between"],
        "settle": 0.5,
        "narrow": False,
    }
    result = qualify(command, workload="copy", to="kafka", **options)
    assert result.forbidden == ["missing"], result
    assert "error:kafka." in result.findings[0].faults[-1]


def test_aborted_input_is_foreign_output(quickly):
    command = pipeline("flawed", "reads-aborted-input")
    result = quickly(command, workload="copy", to="redis", claim="at-least-once", narrow=False)
    assert result.forbidden == ["foreign"], result
    assert "no fault needed" in result.reason
    assert "read_committed" in str(result)
