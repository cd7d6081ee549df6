"""`rig campaign`, as a user runs it."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from rig.cli import main
from rig.qualify.subjects import SUBJECTS

SINKS = Path(__file__).with_name("sinks.py")


@pytest.fixture
def start(kafka, tmp_path):
    """The campaign takes the test's broker for one of the user's, which it may not disrupt."""
    environment = {**os.environ, "RIG_KAFKA_URL": kafka.direct_url, "OUTPUT": str(tmp_path / "out")}

    def start(options, *more):
        fixed = ["--rate=1k", "--gap=0", "--seed=1", "--folder=run", "--json=result.json"]
        command = [sys.executable, "-m", "rig", "campaign", *fixed, *options.split(), *more]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=tmp_path, env=environment, **pipes)

    return start


@pytest.fixture
def finish(tmp_path):
    def finish(process, exit_code):
        printed, _ = process.communicate()
        assert process.returncode == exit_code, printed
        return json.loads((tmp_path / "result.json").read_text())

    return finish


def names(result):
    return [fault["name"] for fault in result["faults"]]


def test_each_fault_comes_once_and_then_more_until_every_amount_is_met(start, finish, tmp_path):
    only = "--only=kill:worker,fence:uncommitted,drop-reply,pause"
    result = finish(start(f"--to=kafka {only} --faults=4 --events=3k --junit=junit.xml"), 0)
    assert sorted(names(result)[:3]) == ["drop-reply:kafka", "fence:uncommitted", "kill:worker"]
    assert len(result["faults"]) >= 4
    assert all(fault["fired"] and fault["recovery"] > 0 for fault in result["faults"])
    assert "kafka.EndTxn" in result["faults"][names(result).index("drop-reply:kafka")]["proof"]
    assert [gap["what"] for gap in result["uncovered"]] == ["pause:kafka"]
    assert result["samples"][-1]["fed"] >= 3000
    assert result["samples"][-1]["committed"] == result["comparison"]["observed_rows"]
    assert "<testcase" in (tmp_path / "junit.xml").read_text()
    assert "fence:uncommitted" in (tmp_path / "run/report.html").read_text()

    assert main(["report", str(tmp_path / "run")]) == 0
    observed = tmp_path / "run/trials/1/observed.jsonl"
    observed.write_bytes(observed.read_bytes().partition(b"\n")[2])
    assert main(["report", str(tmp_path / "run")]) == 1


@pytest.mark.parametrize(
    ("sink", "fault", "defect"),
    [
        ("forgetful", "exit:sink.before_commit", "missing"),
        ("hasty", "exit:sink.after_prepare", "duplicate"),
    ],
)
def test_a_mutant_sink_fails(start, finish, sink, fault, defect):
    result = finish(start(f"--only={fault}", f"--sink={SINKS}:{sink}"), 1)
    assert result["forbidden"] == [defect]


def test_the_sink_that_the_mutants_come_from_passes(start, finish):
    only = "--only=exit:sink.before_commit,exit:sink.after_prepare"
    assert len(finish(start(only, f"--sink={SINKS}:on_files"), 0)["faults"]) == 2


def test_staged_work_that_is_left_behind_fails(start, finish):
    result = finish(start("--only=exit:sink.after_prepare", f"--sink={SINKS}:untidy"), 1)
    assert result["reason"].startswith("Left behind")
    assert result["forbidden"] == []


def test_a_sink_that_cannot_recover_fails_by_the_deadline(start, finish):
    options = "--only=exit:sink.before_commit --deadline=15s"
    result = finish(start(options, f"--sink={SINKS}:brittle"), 1)
    assert "did not recover from exit:sink.before_commit" in result["reason"]
    assert "cannot resume" in result["reason"]


def test_a_sink_that_never_starts_is_inconclusive(start, finish):
    result = finish(start("", f"--sink={SINKS}:dead"), 3)
    assert "never started" in result["reason"]
    assert "no such table" in result["reason"]


def test_with_no_fault_possible_there_is_no_pass(start, finish):
    result = finish(start("--only=restart", f"--sink={SINKS}:on_files"), 3)
    assert result["reason"] == "No fault was injected."


def test_an_interrupted_campaign_is_judged_but_does_not_pass(start, finish):
    process = start("--only=kill:worker --duration=1h", f"--sink={SINKS}:on_files")
    next(line for line in process.stdout if "SIGKILL" in line)
    process.send_signal(signal.SIGINT)
    result = finish(process, 3)
    assert "stopped early" in result["reason"]
    assert result["comparison"]["observed_rows"] > 0


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--to=kafka --only=kill:nobody", "choose from exit:sink.before_prepare"),
        ("--to=kafka --rate=5", "100 or more"),
        ("--to=kafka --events=many", "such as 500"),
        ("--sink=absent.py:subject", "Cannot load absent.py:subject"),
        ("--sink=json:dumps", "Name its parameters after stores"),
        ("--sink=os:getpid", "Cannot make the subject"),
    ],
)
def test_misuse_is_explained(start, tmp_path, options, advice):
    process = start(options)
    assert advice in process.communicate()[0]
    assert process.returncode == 2
    assert not (tmp_path / "run").exists()


@pytest.mark.nightly
@pytest.mark.parametrize("to", SUBJECTS)
def test_a_built_in_sink_comes_through_every_fault(to, tmp_path):
    command = [sys.executable, "-m", "rig", "campaign", f"--to={to}", "--gap=0", "--json=out.json"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert len(json.loads((tmp_path / "out.json").read_text())["faults"]) > 20
