"""A right pipeline is not failed for being late, slow, or unable to run beside a copy of itself."""

import json
import socket
import sys
from pathlib import Path

import pytest

from rig.faults.disk import Disk
from tests.qualify.support import example, pipeline

KEYED = {"workload": "copy", "to": "redis", "claim": "effectively-once"}
needs_tracing = pytest.mark.skipif(bool(Disk.obstacle()), reason=str(Disk.obstacle()))


@pytest.fixture
def rows(tmp_path):
    events = ({"id": n, "account": "a", "amount": n, "ts": n} for n in range(105))
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, events)))
    return path


@pytest.mark.nightly
def test_a_baseline_waits_for_the_last_partial_batch(quickly, rows):
    command = pipeline("odd", "fills-its-batches")
    result = quickly(command, input=rows, key="id", to="redis", replay=["kill-after:redis.EXEC"])
    assert result.passed, result
    assert result.comparison.expected_rows == result.setup.input_rows == 105


@pytest.mark.nightly
def test_a_baseline_waits_for_a_long_transaction(quickly, rows):
    command = pipeline("odd", "writes-long-transactions")
    result = quickly(command, input=rows, key="id", to="postgres", replay=["kill"])
    assert result.passed, result
    assert result.comparison.expected_rows == 105


@pytest.mark.nightly
def test_a_false_start_after_a_kill_does_not_hide_that_it_resumes(quickly):
    command = pipeline("odd", "fails-every-other-start")
    result = quickly(command, workload="copy", to="redis", deadline=10, only=["kill-after"])
    assert result.passed, result


def test_rows_that_come_only_after_a_restart_are_late_and_not_lost(quickly):
    result = quickly(pipeline("odd", "sets-rows-aside"), **KEYED, replay=["error:redis.EXEC"])
    assert result.passed, result
    assert "only after the rig had restarted it" in str(result)


@pytest.mark.nightly
def test_a_slow_pipeline_is_fed_no_more_than_it_can_take(qualify):
    result = qualify(pipeline("odd", "slow"), workload="copy", to="redis")
    assert result.passed, result


def test_one_that_never_resumes_passes_only_if_it_is_said_to_be_stateless(quickly):
    command = pipeline("odd", "keeps-no-position")
    result = quickly(command, **KEYED, deadline=5, only=["kill-after"])
    assert result.verdict == "INCONCLUSIVE", result
    assert "--stateless" in result.hints[0]
    result = quickly(command, **KEYED, only=["kill-after"], stateless=True)
    assert result.passed, result


def test_a_fixed_port_gets_one_lane(quickly):
    with socket.socket() as free:
        port = next(n for n in range(9100, 9200) if free.connect_ex(("127.0.0.1", n)))
    result = quickly(pipeline("odd", "listens-on-a-port", str(port)), workload="copy", to="redis")
    assert result.passed, result
    assert (result.lanes, f"takes port {port}" in str(result)) == (1, True)


@needs_tracing
@pytest.mark.parametrize("lanes", [None, pytest.param(4, marks=pytest.mark.nightly)])
def test_a_fixed_file_gives_no_false_failure(quickly, tmp_path, lanes):
    command = pipeline("odd", "shares-a-file", str(tmp_path / "spool"))
    result = quickly(command, workload="copy", to="redis", lanes=lanes)
    assert result.passed, result
    assert result.lanes == 1


@needs_tracing
@pytest.mark.nightly
def test_state_that_outlives_its_job_is_named(qualify, tmp_path):
    command = pipeline("odd", "keeps-its-offsets-in-a-fixed-file", str(tmp_path / "offsets"))
    result = qualify(command, **KEYED, only=["cold-kill"], settle=0.5, watch=0, deadline=20)
    assert result.verdict != "FAIL", result


@pytest.mark.parametrize(
    ("habit", "hint"),
    [
        ("reads-another-topic", "It asked for `orders`; the input is `rig_"),
        ("writes-another-key", "It wrote to `orders`, `state`; the output is `output`."),
    ],
)
def test_a_wrong_name_is_named(quickly, habit, hint):
    result = quickly(pipeline("odd", habit), workload="copy", to="redis", deadline=4)
    assert result.verdict == "INCONCLUSIVE", result
    assert result.hints[0].startswith(hint)


@pytest.mark.nightly
@pytest.mark.parametrize(
    ("table", "ending", "hint"),
    [
        ("schema_version", "raise SystemExit(1)", "Its log may say why."),
        ("pg_roles", "time.sleep(60)", "It was given no input."),
    ],
)
def test_what_a_start_up_reads_is_not_taken_for_a_wrong_name(quickly, table, ending, hint):
    script = (
        "import os, time, psycopg\n"
        f"psycopg.connect(os.environ['RIG_POSTGRES_URL']).execute('SELECT 1 FROM {table}')\n"
        f"{ending}"
    )
    command = [sys.executable, "-c", script]
    result = quickly(command, workload="copy", from_="postgres", to="postgres", deadline=20)
    assert result.hints[0].startswith(hint), result


def test_aborted_input_is_blamed_in_place_of_a_fault(quickly, rows):
    command = pipeline("flawed", "reads-aborted-input")
    result = quickly(command, input=rows, key="id", to="redis")
    assert result.forbidden == ["duplicate"], result
    assert result.reason.endswith("the input's aborted transactions bring it about.")
    assert result.replay.faults == []


def test_shards_together_pass_and_one_alone_says_that_it_is_narrowed(start_rig, quickly):
    options = {"workload": "copy", "to": "postgres", "only": ["kill-after", "kill-before"]}
    shards = [quickly(example("right"), **options, shard=f"{n}/2") for n in (1, 2)]
    assert all(shard.passed and "--shard" in shard.reason for shard in shards), shards
    folders = [Path(shard.folder) for shard in shards]
    for folder in folders:
        (folder / "report.html").write_text("its own page")
    rig = start_rig()
    rig.start("report", *map(str, folders), "--json", "result.json")
    assert rig.wait() == 0, rig.printed
    assert {(folder / "report.html").read_text() for folder in folders} == {"its own page"}
    assert any((folder / "merged.html").exists() for folder in folders)
    assert "--shard" not in rig.result.reason
    assert len(rig.result.faults) == sum(len(shard.faults) for shard in shards)
