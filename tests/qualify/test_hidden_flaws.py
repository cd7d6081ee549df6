"""A flaw is found although its request is rare, late, busy, or looks like a harmless one."""

import pytest

from rig.faults.disk import Disk
from tests.qualify.support import pipeline

nightly = pytest.mark.nightly
TOTALS = {"workload": "running-total", "claim": "effectively-once"}
LOSSLESS = {"claim": "at-least-once"}
needs_tracing = pytest.mark.skipif(bool(Disk.obstacle()), reason=str(Disk.obstacle()))


def flaw(name, families, defect, before, marks=(), **options):
    options = {"workload": "copy", "to": "redis", "only": families.split(), **options}
    return pytest.param(name.split(), options, defect, before, id=name.split()[0], marks=marks)


FLAWS = [
    flaw("behind-a-heartbeat", "kill-after", "duplicate", "mysql.COMMIT/output", to="mysql"),
    flaw("third-of-a-kind", "kill-between", "incorrect", "redis.HSET/saved", **TOTALS),
    flaw(
        "inside-selects", "kill-after", "duplicate", "postgres.SELECT/put", nightly, to="postgres"
    ),
    flaw("careless-recovery", "recovery-kill", "duplicate", "redis.XADD/output"),
    flaw("short-memory", "backlog", "duplicate", "redis.EXEC/output+recent"),
    flaw(
        "slow-checkpoint 3",
        "kill-after",
        "incorrect",
        "redis.SET/state",
        nightly,
        watch=0,
        **TOTALS,
    ),
    flaw("two-renames", "kill-after", "incorrect", "disk.", needs_tracing, **TOTALS),
    flaw("retries-from-memory", "error late-kill", "missing", "", nightly, settle=3, **LOSSLESS),
    flaw(
        "commits-on-its-way-out", "sigterm hold", "missing", "", nightly, to="postgres", **LOSSLESS
    ),
    flaw(
        "runs-out-of-retries",
        "keep-conflicting",
        "missing",
        "",
        to="postgres",
        outage=2,
        **LOSSLESS,
    ),
    flaw("takes-a-timeout-for-success", "hang-kill", "missing", "kafka.OffsetCommit", **LOSSLESS),
    flaw(
        "ignores-a-failed-last-write", "sigterm second-failure", "missing", "", nightly, **LOSSLESS
    ),
    flaw("retries-one-statement", "transient-error", "missing", "", to="postgres", **LOSSLESS),
    flaw("commits-before-its-retry", "error late-kill", "missing", "", nightly, **LOSSLESS),
    flaw("commits-after-each-chunk", "backlog", "missing", "kafka.Offset", nightly, **LOSSLESS),
    flaw(
        "saves-amid-a-batch",
        "sigterm sigterm-before",
        "incorrect",
        "",
        nightly,
        to="postgres",
        workload="running-total",
    ),
    flaw(
        "saves-before-it-has-caught-up",
        "sigterm kill-after early-sigterm",
        "incorrect",
        "",
        nightly,
        **TOTALS,
    ),
    flaw("suspects-poison", "crash-loop", "missing", "", nightly),
    flaw("forgets-idle-partitions", "idle-partition", "duplicate", "", nightly, watch=12),
    flaw("stale-after-a-rebalance", "rebalance", "incorrect", "", nightly, instances=2, **TOTALS),
]


@pytest.mark.parametrize(("arguments", "options", "defect", "before"), FLAWS)
def test_the_family_that_is_meant_for_it_finds_it(qualify, arguments, options, defect, before):
    result = qualify(
        pipeline("hidden", *arguments), **{"settle": 0.5, "watch": 3, **options}, narrow=False
    )
    assert defect in result.forbidden, result
    assert result.findings[0].before.startswith(before), result


@nightly
@pytest.mark.parametrize(("arguments", "options", "defect", "before"), FLAWS)
def test_a_default_run_finds_it(qualify, arguments, options, defect, before):
    usual = {name: options[name] for name in options.keys() - {"only", "watch", "settle", "outage"}}
    skip = ["zombie"]  # None of them is fenced, which is not the flaw in question.
    result = qualify(pipeline("hidden", *arguments), **usual, skip=skip, narrow=False)
    assert defect in result.forbidden, result


@nightly
def test_a_checkpoint_once_a_minute_is_waited_for(qualify):
    command = pipeline("hidden", "slow-checkpoint", "60")
    result = qualify(command, to="redis", narrow=False, skip=["zombie"], **TOTALS)
    assert result.forbidden == ["incorrect"], result
