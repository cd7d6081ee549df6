"""`rig campaign`, as a user runs it."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from rig.cli import main
from rig.qualify.subjects import SUBJECTS

SINKS = Path(__file__).with_name("sinks.py")


@pytest.fixture
def start(kafka, tmp_path):
    """The campaign takes the test's broker for one of the user's, which it may not disrupt."""
    environment = {**os.environ, "RIG_KAFKA_URL": kafka.direct_url}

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
    assert [gap["what"] for gap in result["uncovered"]] == ["server-pause:kafka"]
    assert result["samples"][-1]["fed"] >= 3000
    assert result["samples"][-1]["committed"] == result["comparison"]["observed_rows"]
    assert "<testcase" in (tmp_path / "junit.xml").read_text()
    assert "fence:uncommitted" in (tmp_path / "run/report.html").read_text()

    assert main(["report", str(tmp_path / "run")]) == 0
    observed = tmp_path / "run/trials/1/observed.jsonl"
    observed.write_bytes(observed.read_bytes().partition(b"\n")[2])
    assert main(["report", str(tmp_path / "run")]) == 1


def test_a_defect_is_narrowed_to_its_fault_and_the_printed_command_replays_it(
    start, finish, tmp_path
):
    only = "--only=exit:sink.before_commit,throw:checkpoint.before_write"
    result = finish(start(only, f"--sink={SINKS}:forgetful"), 1)
    assert result["forbidden"] == ["missing"]
    assert len(result["faults"]) == 2
    assert result["replay"]["faults"] == ["exit:sink.before_commit"]
    assert result["replay"]["reproduced"]
    assert not any("--redelivery" in hint for hint in result["hints"])

    (tmp_path / "run").rename(tmp_path / "first")
    again = finish(start("", *shlex.split(result["replay"]["command"])[2:]), 1)
    assert (names(again), again["forbidden"]) == (["exit:sink.before_commit"], ["missing"])


@pytest.mark.nightly
def test_a_sink_whose_jobs_share_their_output_fails_and_is_not_narrowed(start, finish, tmp_path):
    process = start("--only=exit:sink.after_prepare", f"--sink={SINKS}:hasty_in_one_place")
    result = finish(process, 1)
    assert result["forbidden"] == ["duplicate"]
    assert any("was not narrowed" in hint for hint in result["hints"])
    assert [path.name for path in (tmp_path / "run/trials").iterdir()] == ["1"]


@pytest.mark.nightly
def test_staged_work_that_is_left_behind_fails(start, finish):
    result = finish(start("--only=exit:sink.after_prepare", f"--sink={SINKS}:untidy"), 1)
    assert result["reason"].startswith("Left behind")
    assert result["forbidden"] == []


@pytest.mark.nightly
def test_a_sink_that_cannot_recover_fails_by_the_deadline(start, finish):
    options = "--only=exit:sink.before_commit --deadline=8s"
    result = finish(start(options, f"--sink={SINKS}:brittle"), 1)
    assert "did not catch up after exit:sink.before_commit" in result["reason"]
    assert "cannot resume" in result["reason"]


def test_a_sink_that_never_starts_is_inconclusive(start, finish):
    result = finish(start("", f"--sink={SINKS}:dead"), 3)
    assert "never started" in result["reason"]
    assert "no such table" in result["reason"]


@pytest.mark.nightly
def test_with_no_fault_possible_there_is_no_pass(start, finish):
    result = finish(start("--only=restart", f"--sink={SINKS}:on_files"), 3)
    assert result["reason"] == "No fault was injected."


def test_an_interrupted_campaign_is_judged_but_does_not_pass(start, finish):
    """Its sink and its faults are those of the mutants, so this is also their control."""
    only = "--only=exit:sink.before_commit,exit:sink.after_prepare"
    process = start(f"{only} --duration=1h", f"--sink={SINKS}:on_files")
    next(line for line in process.stdout if "drawing faults at random" in line)
    process.send_signal(signal.SIGINT)
    result = finish(process, 3)
    assert "stopped early" in result["reason"]
    assert result["comparison"]["observed_rows"] > 0
    assert (result["forbidden"], len(result["problems"])) == ([], 1)
    assert len({*names(result)}) == 2


@pytest.mark.nightly
def test_a_second_interrupt_quits_and_leaves_no_process(start):
    process = start("--only=kill:worker --duration=1h", f"--sink={SINKS}:on_files")
    next(line for line in process.stdout if "SIGKILL" in line)
    family = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    next(line for line in process.stdout if "Again to quit" in line)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 130
    assert not psutil.wait_procs(family, 10)[1]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--to=kafka --only=kill:nobody", "kill:worker, kill:coordinator"),
        ("--to=kafka --replay=pause:kafka", "did not start this server"),
        ("--to=kafka --replay=kill:worker --faults=3", "--replay takes no"),
        ("--to=kafka --rate=5", "100 or more"),
        ("--to=kafka --events=many", "such as 500"),
        ("--sink=absent.py:subject", "Cannot load absent.py:subject"),
        ("--sink=json:dumps", "Name its parameters after stores"),
        ("--sink=os:getpid", "Cannot make the subject"),
    ],
)
def test_misuse_is_explained(kafka, tmp_path, monkeypatch, capsys, options, advice):
    monkeypatch.setenv("RIG_KAFKA_URL", kafka.direct_url)
    monkeypatch.setattr(signal, "signal", lambda *handler: None)  # Ctrl-C stays pytest's.
    with pytest.raises(SystemExit) as ending:
        sys.exit(main(["campaign", f"--folder={tmp_path / 'run'}", *options.split()]))
    assert advice in capsys.readouterr().err
    assert ending.value.code == 2
    assert not (tmp_path / "run").exists()


@pytest.mark.nightly
@pytest.mark.parametrize("to", SUBJECTS)
def test_a_built_in_sink_comes_through_every_fault(to, tmp_path):
    command = [sys.executable, "-m", "rig", "campaign", f"--to={to}", "--gap=0", "--json=out.json"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert len(json.loads((tmp_path / "out.json").read_text())["faults"]) > 20
