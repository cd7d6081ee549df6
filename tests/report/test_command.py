import json
from xml.etree import ElementTree

import pytest

from rig.cli import main
from rig.qualify.record.history import Problem, Uncovered
from rig.verdict import Verdict
from tests.report import runs


@pytest.fixture
def report(tmp_path, capsys):
    def report(make):
        folder, out = make(tmp_path / "run"), tmp_path / "new"
        files = [f"--{kind}={out / kind}" for kind in ("json", "junit", "html")]
        code = main(["report", str(folder), *files])
        assert (folder / "report.html").read_bytes() == (out / "html").read_bytes()
        suite = ElementTree.parse(out / "junit").find("testsuite")
        return code, capsys.readouterr().out, json.loads((out / "json").read_text()), suite

    return report


@pytest.mark.parametrize(
    ("make", "verdict", "exit_code", "junit"),
    [
        (runs.passing, "PASS", 0, ["4", "0", "0", "1"]),
        (runs.failing, "FAIL", 1, ["2", "1", "0", "0"]),
        (runs.inconclusive, "INCONCLUSIVE", 3, ["2", "0", "2", "0"]),
        (runs.cut_short, "INCONCLUSIVE", 3, ["1", "0", "1", "0"]),
    ],
)
def test_every_view_gives_the_same_verdict(report, make, verdict, exit_code, junit):
    code, printed, data, suite = report(make)
    assert code == exit_code
    assert f"\n{verdict}: {data['reason']}\n" in printed
    assert (data["verdict"], data["format"]) == (verdict, 2)
    assert [suite.get(count) for count in ("tests", "failures", "errors", "skipped")] == junit


def test_a_failure_shows_its_rows_and_a_replay_command_on_one_line(report):
    _, printed, data, suite = report(runs.failing)
    assert "2 duplicate" in printed
    assert data["comparison"]["examples"]["duplicate"][0]["expected"] in printed
    assert f"  {data['replay']['command']}\n" in printed
    assert data["replay"]["command"] in suite.find("testcase/failure").text


def test_defects_that_the_claim_allows_are_shown_as_such(report):
    code, printed, _, _ = report(
        lambda path: runs.make_run(path, runs.fault(1), repeat=2, claim="at-least-once").path
    )
    assert code == 0
    assert "The claim at-least-once allows these: duplicate." in printed


def test_a_users_text_stays_text(report):
    _, printed, data, suite = report(runs.full_of_markup)
    assert data["reason"] == data["setup"]["subject"] == runs.MARKUP
    shown = runs.MARKUP.replace("\x1b", r"\x1b").replace("\u202e", r"\u202e")
    assert f"FAIL: {shown}" in printed
    assert "\x1b" not in printed
    assert suite.find("testcase/failure").get("message") == shown


def test_a_users_text_cannot_pass_for_a_verdict(report):
    forged = "it said\nPASS: all is well"

    def make(path):
        folder = runs.make_run(path, Problem(4, Verdict.FAIL, forged, forged))
        (folder.trial(1).logs / "0.log").write_text(f"{forged}\n\t\x1b[1;31min red\x1b[0m")
        return folder.path

    _, printed, _, _ = report(make)
    assert "\nPASS" not in printed
    assert "\n      in red\n" in printed


def test_a_long_list_of_gaps_is_shortened_on_a_terminal_and_whole_in_the_json(report):
    gap = Uncovered("a, b", "the budget was spent", {"a": list("uvwxyz"), "b": ["x"]})
    _, printed, data, _ = report(lambda path: runs.make_run(path, runs.fault(1), gap).path)
    assert "  a, b: the budget was spent\n" in printed
    assert data["uncovered"][0]["aims"] == gap.aims


def test_the_verdict_comes_from_the_rows_and_not_from_a_saved_result(tmp_path):
    folder = runs.passing(tmp_path / "run")
    assert main(["report", str(folder), "--json", str(folder / "result.json")]) == 0
    rows = (folder / "trials/1/observed.jsonl").read_text().splitlines(keepends=True)
    (folder / "trials/1/observed.jsonl").write_text("".join(rows[1:]))
    assert main(["report", str(folder)]) == 1


def test_a_folder_that_is_no_run_is_a_usage_error(tmp_path, capsys):
    assert main(["report", str(tmp_path)]) == 2
    assert "is not the folder of a run" in capsys.readouterr().err


def test_one_file_that_cannot_be_written_does_not_lose_the_others(tmp_path, capsys):
    folder = runs.failing(tmp_path / "run")
    assert main(["report", str(folder), f"--html={tmp_path}", f"--json={tmp_path / 'a'}"]) == 2
    printed = capsys.readouterr()
    assert "FAIL" in printed.out
    assert str(tmp_path) in printed.err
    assert (tmp_path / "a").exists()
