"""Pipelines that misbehave in other ways than by a defect at a crash."""

import sys
from pathlib import Path

import pytest

from tests.qualify.support import found, logs, pipeline


@pytest.fixture
def copy(quickly):
    return lambda command, **options: quickly(command, workload="copy", to="redis", **options)


def test_one_that_exits_at_once_is_inconclusive_with_its_stderr(copy):
    result = copy(["sh", "-c", "echo no such option: {RIG_OUTPUT} >&2; exit 7"])
    assert result.verdict == "INCONCLUSIVE", result
    assert "code 7" in result.reason
    assert "no such option: output" in result.log
    assert "never connected to RIG_KAFKA_URL" in result.hints[0]


@pytest.mark.nightly
def test_one_that_never_starts_again_after_a_crash_in_its_start_fails(copy):
    lead = "start~kill-after:redis.SET/lock"
    replay = [f"{lead}~kill-after:redis.EXEC"]
    result = copy(pipeline("unruly", "leaves-its-lock"), replay=replay, deadline=8, narrow=False)
    assert result.verdict == "FAIL", result
    assert [(found.kinds, found.faults) for found in result.findings] == [(["stall"], [lead])]


@pytest.mark.nightly
def test_one_that_writes_only_to_its_input_is_not_told_to_commit(copy):
    script = (
        "import os, redis, time; store = redis.from_url(os.environ['RIG_REDIS_URL']); "
        "name = os.environ['RIG_INPUT']; store.xread({name: 0}, block=0); "
        "store.xgroup_create(name, 'group'); time.sleep(60)"
    )
    result = copy([sys.executable, "-c", script], from_="redis", deadline=10)
    assert result.verdict == "INCONCLUSIVE", result
    assert "none of its writes has named its output" in result.hints[0]


def test_one_that_hangs_from_the_start_is_inconclusive(copy):
    result = copy(["sleep", "600"], deadline=1)
    assert (result.verdict, result.reason) == ("INCONCLUSIVE", "No output came in 1 s.")


def test_one_that_reads_and_writes_nothing_is_inconclusive(copy):
    result = copy(pipeline("unruly", "writes-nothing"), deadline=3)
    assert (result.verdict, result.reason) == ("INCONCLUSIVE", "No output came in 3 s.")


def test_one_that_never_recovers_fails_by_the_deadline(copy):
    result = copy(pipeline("unruly", "hangs-after-a-crash"), deadline=5)
    assert result.verdict == "FAIL", result
    assert "did not catch up after kill-after:redis.EXEC" in result.reason
    assert "A restart did not help" in result.reason
    assert (result.observed, result.complete) == (None, False)


def test_one_that_bypasses_the_proxy_is_inconclusive(copy, redis):
    result = copy(pipeline("unruly", "bypasses-the-proxy", f"{redis.host}:{redis.port}"))
    assert result.verdict == "INCONCLUSIVE", result
    assert "did not go through the proxy for redis" in result.reason


def test_a_fault_that_never_fires_is_inconclusive(copy):
    result = copy(pipeline("unruly", "copy"), replay=["kill-after:redis.LPUSH"], deadline=5)
    assert result.verdict == "INCONCLUSIVE", result
    assert "kill-after:redis.LPUSH did not fire" in result.reason


@pytest.mark.parametrize(
    "when", [pytest.param("when-idle", marks=pytest.mark.nightly), "at-sigterm"]
)
def test_a_late_repeat_of_the_very_last_row_is_found(copy, when):
    command = pipeline("unruly", f"repeats-its-last-row-{when}")
    result = copy(command, settle=5 if when == "when-idle" else 0.5, replay=[])
    assert result.verdict == "FAIL", result
    assert found(result) == {"duplicate": 1}


@pytest.mark.nightly
@pytest.mark.parametrize(
    ("faults", "verdict", "reason"),
    [([], "INCONCLUSIVE", "still open"), (["kill-before:kafka.OffsetCommit"], "FAIL", "duplicate")],
)
def test_a_transaction_left_open_spoils_a_pass_but_not_a_fail(quickly, faults, verdict, reason):
    command = pipeline("unruly", "leaves-a-transaction-open")
    result = quickly(command, workload="copy", to="kafka", replay=faults, deadline=10)
    assert result.verdict == verdict, result
    assert reason in result.reason
    assert len(result.problems) == (verdict != "FAIL")


def test_children_are_killed_and_a_flood_is_cut(start_rig):
    rig = start_rig("redis")
    rig.qualify("--workload copy --to redis --budget 0", pipeline("unruly", "forks-and-floods"))
    assert rig.wait() == 0, rig.printed
    assert not rig.processes()
    assert 2_000_000 < logs(rig.folder)[0].stat().st_size < 4_000_000


@pytest.mark.nightly
def test_a_slow_starter_that_also_exits_by_itself_passes(copy):
    script = 'sleep 8; "$@" & sleep 6; exit 1'
    result = copy(["sh", "-c", script, "sh", *pipeline("unruly", "copy")], budget=30)
    assert result.passed, result


def test_the_state_folder_survives_restarts_and_is_removed_at_the_end(copy):
    result = copy(["sh", "-c", 'cd "$0"; pwd; echo >> starts; wc -l < starts', "{RIG_STATE_DIR}"])
    folder, size = result.log.splitlines()[-3:-1]
    assert size.strip() == "5"
    assert not Path(folder).exists()
