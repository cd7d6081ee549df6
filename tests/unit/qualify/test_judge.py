"""The verdict on a run of several trials or shards, from folders alone."""

import pytest
from msgspec.structs import replace

from rig.cli import main
from rig.oracle import BadInput
from rig.qualify.judge import judge
from rig.qualify.record import history as h
from rig.qualify.record.folder import RunFolder
from rig.qualify.record.history import Cell, Status
from rig.verdict import Verdict
from tests.report.runs import OFFSETS, ORDERS, Played, fault, run_of

CRASH, ERROR = f"kill-after:{ORDERS}", f"error:{OFFSETS}"
RIGHT = Played([fault(1, name=CRASH)])


@pytest.fixture
def verdict_on(tmp_path):
    return lambda *trials, **options: judge(run_of(tmp_path / "run", *trials, **options))


def crash(status=Status.DONE, place=ORDERS, why="why"):
    return Cell("kill-after", place, status, why, crash=True)


def table(*cells):
    return [h.Coverage(list(cells), 15, 2)]


def stall(recovered, name=CRASH):
    return Played([fault(1, name=name), h.Stall(5, "It hung.", "A hint.", [name], recovered)])


def test_a_pass_counts_the_faults_of_all_trials(verdict_on):
    result = verdict_on(RIGHT, RIGHT, entries=table(crash()))
    assert (result.verdict, result.trials, result.observed) == (Verdict.PASS, 2, "exactly-once")
    assert result.reason.endswith("2 proven faults, at every site and in every window.")


def test_one_wrong_trial_fails_the_run_and_is_the_one_shown(verdict_on):
    result = verdict_on(RIGHT, RIGHT._replace(repeat=3), RIGHT._replace(complete=False))
    assert (result.verdict, result.trial, result.defects["duplicate"]) == (Verdict.FAIL, 2, 3)


def test_a_pass_has_the_weakest_guarantee_that_any_trial_kept(verdict_on):
    result = verdict_on(RIGHT, RIGHT._replace(repeat=3), claim="at-least-once")
    assert (result.verdict, result.observed) == (Verdict.PASS, "at-least-once")


@pytest.mark.parametrize(
    ("trial", "entry", "verdict"),
    [
        (RIGHT._replace(repeat=1, complete=False), h.Cancelled([2]), Verdict.FAIL),
        (RIGHT._replace(lack=5, complete=False), h.Cancelled([2]), Verdict.INCONCLUSIVE),
        (RIGHT._replace(lack=5), h.Note(""), Verdict.FAIL),
        (RIGHT._replace(repeat=1), h.Discarded([2], "a port"), Verdict.PASS),
        (RIGHT, h.Discarded([1, 2], "a port"), Verdict.INCONCLUSIVE),
        (RIGHT._replace(repeat=1, purpose=h.Purpose.NARROWING), h.Note(""), Verdict.PASS),
        (RIGHT, h.Problem(1, Verdict.INCONCLUSIVE, "Trouble."), Verdict.INCONCLUSIVE),
    ],
)
def test_which_trials_count(verdict_on, trial, entry, verdict):
    assert verdict_on(RIGHT, trial, entries=[entry]).verdict is verdict


def test_a_run_that_was_killed_between_two_trials_is_no_pass(tmp_path):
    history = run_of(tmp_path, RIGHT) / "history.jsonl"
    history.write_bytes(history.read_bytes()[:-5])
    assert judge(tmp_path).reason == "The run was cut short."


@pytest.mark.parametrize("status", [Status.NOT_REACHED, Status.LEFT_OUT])
def test_a_window_without_a_crash_is_no_pass(verdict_on, status):
    result = verdict_on(RIGHT, entries=table(crash(), crash(status, OFFSETS)))
    assert result.verdict is Verdict.INCONCLUSIVE
    assert OFFSETS in result.reason


@pytest.mark.parametrize(("second", "passes"), [(Status.DONE, True), (Status.NOT_REACHED, False)])
def test_a_window_is_covered_only_by_all_of_its_stand_ins(verdict_on, second, passes):
    ends = [crash(), Cell("kill-before", OFFSETS, second)]
    window = Cell("kill-between", f"{ORDERS}..{OFFSETS}", Status.NOT_REACHED, crash=True)
    window = replace(window, stand_ins=[(end.family, end.place) for end in ends])
    assert verdict_on(RIGHT, entries=table(window, *ends)).passed is passes


def test_the_first_line_of_a_narrowed_pass_says_how_far(verdict_on):
    cells = crash(), crash(Status.LEFT_OUT, OFFSETS), Cell("zombie", "", Status.NOT_APPLICABLE)
    result = verdict_on(RIGHT, entries=table(*cells), narrowed_by=["--budget", "--skip"])
    first_line = str(result).splitlines()[0]
    assert first_line.startswith("PASS")
    assert first_line.endswith("narrowed by --budget and --skip to 1 of 2 cases.")


@pytest.mark.parametrize("status", [Status.NOT_REACHED, Status.LEFT_OUT, Status.NOT_APPLICABLE])
@pytest.mark.parametrize("require", [[], ["zombie"]])
def test_a_gap_is_listed_and_denies_a_pass_if_its_family_is_required(verdict_on, status, require):
    gap = Cell("zombie", "", status, "a reason")
    result = verdict_on(RIGHT, entries=table(crash(), gap), require=require, narrowed_by=["--skip"])
    assert result.verdict is (Verdict.INCONCLUSIVE if require else Verdict.PASS)
    assert [(found.what, found.why) for found in result.uncovered] == [("zombie", "a reason")]


@pytest.mark.parametrize("allow", [[], ["stall"]])
@pytest.mark.parametrize("recovered", [False, True])
def test_a_stall_fails_unless_it_is_allowed_and_a_restart_cures_it(verdict_on, allow, recovered):
    result = verdict_on(stall(recovered), allow=allow)
    assert result.verdict is (Verdict.PASS if allow and recovered else Verdict.FAIL)
    assert [(f.kinds, f.allowed) for f in result.findings] == [(["stall"], result.passed)]


def test_an_allowed_stall_hides_neither_a_defect_nor_a_worse_stall(tmp_path):
    allowed, worse = stall(True), stall(False)
    wrong = run_of(tmp_path / "a", allowed._replace(repeat=1), allow=["stall"])
    assert "1 duplicate" in judge(wrong).reason
    stuck = run_of(tmp_path / "b", Played(allowed.entries + worse.entries), allow=["stall"])
    assert "A restart did not help" in judge(stuck).reason


def test_a_pass_needs_some_trial_to_have_resumed(tmp_path):
    never = judge(run_of(tmp_path / "a", RIGHT, must_resume=True))
    assert never.verdict is Verdict.INCONCLUSIVE
    assert "--stateless" in never.hints[0]
    assert judge(run_of(tmp_path / "b", RIGHT, Played([h.Resumed(3)]), must_resume=True)).passed


def test_the_same_defect_at_the_same_place_is_one_finding(verdict_on):
    def wrong(name, **defect):
        return Played([replace(fault(1, name=name), previous=ORDERS, site=OFFSETS)], **defect)

    trials = wrong(CRASH, repeat=1), wrong(ERROR, repeat=2), wrong(ERROR, lack=1), stall(True)
    assert [(f.kinds, f.faults, f.also) for f in verdict_on(*trials).findings] == [
        (["duplicate"], [CRASH], [ERROR]),
        (["missing"], [ERROR], []),
        (["stall"], [CRASH], []),
    ]


@pytest.mark.parametrize(
    ("replay", "blamed", "words"),
    [
        (h.Replay([CRASH], "", True), [CRASH], "The last fault: killed"),
        (h.Replay([], "", True, "aborted-input"), [], "aborted transactions"),
        (h.Replay([CRASH, ERROR], "", False), [CRASH, ERROR], "any may be the cause"),
    ],
)
def test_a_finding_blames_only_faults_that_it_needs(verdict_on, replay, blamed, words):
    trial = Played([fault(1, name=CRASH), fault(2, name=ERROR, proof="refused")], repeat=1)
    [finding] = verdict_on(trial, entries=[replay]).findings
    assert finding.faults == blamed
    assert words in finding.text


def test_a_defect_that_needs_no_fault_is_not_blamed_on_those_of_other_trials(verdict_on):
    def wrong(name, site, **defect):
        return Played([replace(fault(1, name=name), previous=site)], **defect)

    trials = wrong(CRASH, ORDERS, repeat=1), wrong(ERROR, OFFSETS, repeat=1)
    result = verdict_on(*trials, wrong(ERROR, OFFSETS, lack=1), entries=[h.Replay([], "", True)])
    assert [(f.names, f.also) for f in result.findings] == [
        (["duplicate"], []),
        ([f"missing after {OFFSETS}"], []),
    ]


def shard(root, number, count=2, trial=RIGHT, sees=(ORDERS, OFFSETS), **options):
    mine = (ORDERS, OFFSETS)[number - 1]
    cells = [crash(Status.DONE if place == mine else Status.OTHER_SHARD, place) for place in sees]
    path = root / str(number)
    return run_of(path, trial, entries=table(*cells), shard=(number, count), **options)


def test_shards_pass_narrowly_alone_and_fully_together(tmp_path, capsys):
    first, second = shard(tmp_path, 1), shard(tmp_path, 2, seed=8)
    assert "narrowed by --shard 1/2 to 1 of 2 cases" in judge(first).reason
    assert main(["report", str(second), str(first)]) == 0
    assert "2 proven faults, at every site and in every window" in capsys.readouterr().out


def test_a_failure_in_any_shard_is_shown_from_its_folder(tmp_path):
    first, second = shard(tmp_path, 1), shard(tmp_path, 2, trial=RIGHT._replace(repeat=1))
    result = judge(first, second)
    assert (result.verdict, result.folder) == (Verdict.FAIL, str(second))


def test_a_missing_shard_is_no_pass(tmp_path):
    result = judge(shard(tmp_path, 1, count=3), shard(tmp_path, 2, count=3))
    assert result.verdict is Verdict.INCONCLUSIVE
    assert "Shard 3" in result.reason


def test_a_site_that_its_own_shard_never_saw_is_no_pass(tmp_path):
    result = judge(shard(tmp_path, 1), shard(tmp_path, 2, sees=[ORDERS]))
    assert result.verdict is Verdict.INCONCLUSIVE


@pytest.mark.parametrize(
    "difference",
    [{"count": 3}, {"subject": "other"}, {"claim": "at-least-once"}, {"allow": ["stall"]}],
)
def test_a_foreign_shard_is_refused(tmp_path, difference):
    with pytest.raises(BadInput, match=str(tmp_path / "2")):
        judge(shard(tmp_path, 1), shard(tmp_path, 2, **difference))


def test_one_shard_twice_or_a_whole_run_is_refused(tmp_path):
    first = shard(tmp_path, 1)
    for other in (first, run_of(tmp_path / "whole", RIGHT)):
        assert main(["report", str(first), str(other)]) == 2


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ({"known": [f"stall after {CRASH}"]}, Verdict.PASS),
        ({"known": [f"stall after {ERROR}"], "narrowed_by": ["--budget"]}, Verdict.FAIL),
        ({"allow": ["stall"]}, Verdict.FAIL),
    ],
)
def test_only_its_name_accepts_a_stall_that_no_restart_cures(verdict_on, options, verdict):
    stuck = stall(recovered=False)._replace(complete=False, lack=5)
    assert verdict_on(RIGHT, stuck, entries=table(crash()), **options).verdict is verdict


def test_a_known_finding_is_accepted_when_its_fault_is_a_lead_in(verdict_on):
    chain = [replace(fault(1, name=ERROR), leads=True), fault(2, name=f"{ERROR}~late-kill")]
    result = verdict_on(
        Played(chain, lack=1), entries=table(crash()), known=[f"missing after {ERROR}"]
    )
    assert result.passed, result
    assert "but for 1 known finding" in result.reason


def test_a_pass_does_not_speak_of_a_known_finding_that_it_never_met(verdict_on):
    result = verdict_on(RIGHT, entries=table(crash()), known=["missing"], narrowed_by=["--budget"])
    assert result.passed, result
    assert "known" not in result.reason


@pytest.mark.parametrize(
    ("known", "lack", "verdict"),
    [("missing", 0, "FAIL"), ("sometimes missing", 0, "PASS"), ("sometimes missing", 1, "PASS")],
)
def test_only_a_rare_known_finding_need_not_show(verdict_on, known, lack, verdict):
    result = verdict_on(RIGHT._replace(lack=lack), entries=table(crash()), known=[known])
    assert result.verdict == verdict


@pytest.mark.parametrize(("cause", "verdict"), [(ERROR, "PASS"), (CRASH, "FAIL")])
def test_a_loss_that_showed_late_is_known_by_the_fault_that_caused_it(tmp_path, cause, verdict):
    entries = [fault(1, name=ERROR), fault(2, name=CRASH), h.Overtaken(5, 1, [], cause)]
    known = [f"sometimes missing after {ERROR}"]
    run_of(tmp_path, Played(entries, lack=1), entries=table(crash()), known=known)
    trial = RunFolder.open(tmp_path).trial(1)
    trial.record(replace(h.latest(h.Ending, trial.history()), seen_early=True))
    assert judge(tmp_path).verdict == verdict
