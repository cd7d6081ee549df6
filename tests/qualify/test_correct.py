"""A correct pipeline gets PASS, on every store and workload, and under every fault."""

import pytest

from rig.qualify.plan import AT_SERVERS, COLD, FAMILIES, systematic
from rig.qualify.traffic import Target, Traffic
from tests.qualify.support import example, fired, found, pipeline

SUBJECTS = [
    ("kafka", "copy", "exactly-once", "transactions", [], "kafka.EndTxn"),
    ("postgres", "window-sum", "exactly-once", "atomic", [], "postgres.COMMIT"),
    ("mysql", "running-total", "exactly-once", "atomic", [], "mysql.COMMIT"),
    ("redis", "latest", "exactly-once", "atomic", ["account"], "redis.EXEC"),
    ("s3", "running-total", "exactly-once", "atomic", [], "s3.PutObject"),
    ("mongo", "copy", "effectively-once", "acknowledged", ["id"], "mongo.update"),
    ("cassandra", "copy", "effectively-once", "acknowledged", ["id"], "cassandra.INSERT"),
]
subjects = pytest.mark.parametrize(
    ("store", "workload", "claim", "design", "key", "commit"),
    SUBJECTS,
    ids=[f"{store}-{workload}" for store, workload, *_ in SUBJECTS],
)


@subjects
def test_it_passes_with_no_budget_at_all(quickly, store, workload, claim, design, key, commit):
    command = pipeline("correct", design, store, workload, *key)
    result = quickly(command, workload=workload, to=store, claim=claim)
    assert result.passed, result
    assert result.observed == claim
    assert {f"kill-after:{commit}", f"kill-before:{commit}"} <= set(fired(result))
    assert any("budget" in gap.why for gap in result.uncovered)


@pytest.mark.nightly
@subjects
def test_it_passes_a_long_run(qualify, store, workload, claim, design, key, commit):
    command = pipeline("correct", design, store, workload, *key)
    result = qualify(command, workload=workload, to=store, claim=claim, budget=300, wipe_state=True)
    assert result.passed, result


@pytest.mark.nightly
@subjects
def test_it_passes_every_family_by_default(qualify, store, workload, claim, design, key, commit):
    command = pipeline("correct", design, store, workload, *key)
    result = qualify(command, workload=workload, to=store, claim=claim, wipe_state=True)
    assert result.passed, result
    yours = any("is yours" in gap.why for gap in result.uncovered)
    absent = set(FAMILIES) - {fault.kind for fault in result.faults}
    uncontended = [] if store in ("postgres", "mysql", "cassandra") else ["transient-error"]
    assert absent <= {"rebalance", *uncontended, *(AT_SERVERS if yours else ())}


@pytest.mark.nightly
def test_the_right_example_passes_with_default_settings(qualify):
    result = qualify(example("right"), workload="copy", to="postgres")
    assert result.passed, result


def test_only_an_explicit_budget_can_leave_a_family_out():
    traffic = Traffic("postgres")
    traffic.targets = [Target("postgres.COMMIT", True, frozenset(), 0.1)]

    def essential(thorough):
        steps = systematic(traffic, ["postgres"], 2, thorough)
        return {step.kind for step in steps if step.essential}

    assert essential(thorough=True) == set(FAMILIES)
    assert essential(thorough=False) == {"kill-after", "kill-before", "rebalance"}


def test_every_family_of_faults_fires_and_is_survived(quickly, request):
    aimed = {
        **dict.fromkeys(FAMILIES, ":redis.EXEC"),
        **dict.fromkeys(["kill", "sigterm", "idle-restart", "wipe-state"], ""),
        **dict.fromkeys(AT_SERVERS, ":redis"),
    }
    aimed["stall-kill"] = ":redis.XADD"  # In mid-transaction, with the rest sent behind it.
    del aimed["rebalance"], aimed["transient-error"]  # Redis has no such error.
    if not request.getfixturevalue("redis").server.controllable:
        del aimed["server-pause"], aimed["server-restart"]
    faults = [kind + aimed[kind] for kind in sorted(aimed, key=lambda kind: kind in COLD)]
    command = pipeline("correct", "atomic", "redis", "running-total")
    result = quickly(command, workload="running-total", to="redis", replay=faults)
    assert result.passed, result
    assert fired(result) == faults
    assert all(fault.recovery is not None for fault in result.faults)


@pytest.mark.nightly
def test_a_transactional_producer_that_loses_its_only_broker_passes(quickly):
    command = pipeline("correct", "transactions", "kafka", "copy")
    result = quickly(command, workload="copy", to="kafka", replay=["drop-request:kafka.Produce"])
    assert result.passed, result


def test_a_transient_error_is_survived(quickly):
    faults = ["transient-error:postgres.INSERT", "transient-error:postgres.COMMIT"]
    result = quickly(example("right"), workload="copy", to="postgres", replay=faults)
    assert result.passed, result
    assert fired(result) == faults


def test_instances_leave_and_join(quickly):
    command = pipeline("correct", "transactions", "kafka", "copy")
    result = quickly(command, workload="copy", to="kafka", instances=2, only=["rebalance"])
    assert result.passed, result
    assert fired(result) == ["rebalance"]
    assert any("kill-after" in gap.what and "--only" in gap.why for gap in result.uncovered)


def test_repeats_are_allowed_at_least_once(quickly):
    result = quickly(
        example("wrong"), workload="copy", to="postgres", claim="at-least-once", skip="kill-before"
    )
    assert result.passed, result
    assert result.observed == "at-least-once"
    assert list(found(result)) == ["duplicate"]
    assert {fault.kind for fault in result.faults} == {"kill-after"}


def test_repeats_in_an_earlier_job_still_count(quickly):
    faults = ["kill-after:postgres.COMMIT", "cold-error:postgres.COMMIT"]
    options = {"claim": "at-least-once", "replay": faults}
    result = quickly(example("wrong"), workload="copy", to="postgres", **options)
    assert result.passed, result
    assert (found(result), result.observed) == ({}, "at-least-once")
    assert "rows, which kept at-least-once" in str(result)
