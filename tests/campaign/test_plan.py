"""The choice of faults, their proof and their narrowing, which need no server."""

import shlex
import subprocess
import sys
from collections import Counter
from itertools import islice
from types import SimpleNamespace

import pytest

from rig.adapters.files import FileSink
from rig.adapters.kafka.two_phase import KafkaTwoPhaseSink
from rig.faults import Fault
from rig.oracle import BadInput, Feed
from rig.qualify import subjects
from rig.qualify.campaign.director import CampaignDirector
from rig.qualify.campaign.narrowing import MOST_TRIES, bisect
from rig.qualify.campaign.options import Options
from rig.qualify.campaign.plan import chosen, named, plan, possible_faults
from rig.qualify.campaign.replay import replay_command, sink_option
from rig.qualify.catalogue import family_of
from rig.qualify.cluster.progress import Progress
from rig.qualify.cluster.proof import confirmations, ended, proof
from rig.qualify.explore.lane import Signal
from rig.qualify.explore.runner import Running
from rig.qualify.record.history import Inapplicable, Problem, Sample, Uncovered, entries

FAULTS = possible_faults(FileSink("unused"), ["postgres"])
NAMES = {str(fault) for fault in FAULTS}


def drawn(seed, count):
    return [str(fault) for fault in islice(plan(FAULTS, seed), count)]


def test_the_mandatory_faults_come_first():
    assert sorted(drawn(1, len(FAULTS))) == sorted(NAMES)


def test_the_seed_decides_the_order():
    assert drawn(1, 100) == drawn(1, 100) != drawn(2, 100)


def test_the_rest_are_drawn_by_weight():
    counts = Counter(drawn(1, 10_000))
    assert counts["kill:worker"] > 10 * counts["server-restart:postgres"] > 0


def test_a_sink_gets_only_the_faults_that_it_can_have():
    own = possible_faults(KafkaTwoPhaseSink("", ""), ["postgres"])
    assert {*map(str, own)} - NAMES == {
        "exit:sink.between_commit_and_receipt",
        "fence:uncommitted",
        "fence:unreceipted",
    }


def test_each_fault_is_read_back_from_its_name_and_is_not_taken_for_a_pipelines():
    for fault in FAULTS:
        assert Fault.parse(str(fault)) == fault
        assert "cluster" in family_of(fault).subjects


def test_faults_are_chosen_by_family_by_name_and_by_their_other_names():
    found = chosen(FAULTS, ["pause", "restart:kafka", "kill:all"])
    assert {*map(str, found)} == {
        "server-pause:kafka",
        "server-pause:postgres",
        "server-restart:kafka",
        "kill:all",
    }
    assert named(FAULTS, ["pause:kafka"] * 2) == [Fault("kafka", "server-pause")] * 2
    with pytest.raises(BadInput, match="No fault is called 'kill'"):
        named(FAULTS, ["kill"])


def test_the_catalogue_needs_no_driver():
    code = "import sys, rig.qualify.catalogue; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"confluent_kafka", "kafka", "pytest", "rig.engine"} & {*loaded}


class Directed:
    """A director with a clock that the test sets, and a trial that is always ready."""

    def __init__(self, only, **options):
        self.now, self.stopped, self.history = 0.0, False, []
        folder = SimpleNamespace(now=lambda: self.now, record=self.history.append, phase=str)
        options = Options(**{"gap": 0, **options})
        self.director = CampaignDirector(
            chosen(FAULTS, only), options, folder, lambda: self.stopped
        )
        self.trial = Running(1, self.director.next_order(), None)

    def answer(self):
        return self.director.answer(self.trial)

    def count_until_finished(self):
        return len(list(iter(self.answer, Signal.FINISH)))


@pytest.mark.parametrize(("faults", "expected"), [(0, 3), (7, 7)])
def test_each_fault_comes_once_however_few_are_asked_for(faults, expected):
    assert Directed(["kill"], faults=faults).count_until_finished() == expected


def test_it_goes_on_until_both_the_events_and_the_duration_are_reached():
    for first, second in (("events", "time"), ("time", "events")):
        run = Directed(["kill:all"], events=100, duration=60)
        assert run.answer().fault == Fault("all", "kill")
        for amount in (first, second):
            assert run.answer() is not Signal.FINISH
            if amount == "time":
                run.now = 60
            else:
                run.director.hear(run.trial, Sample(0, 100, 0))
        assert run.answer() is Signal.FINISH
        assert not entries(Problem, run.history)


def test_a_stop_in_the_gap_between_faults_finishes_with_a_doubt():
    run = Directed(["kill"], gap=1000)
    assert run.answer() is None
    run.stopped = True
    assert run.answer() is Signal.FINISH
    assert [problem.verdict for problem in entries(Problem, run.history)] == ["INCONCLUSIVE"]


def test_a_fault_that_does_not_apply_is_listed_and_never_given():
    run = Directed(["latency"], duration=60)
    run.director.hear(run.trial, Inapplicable("black-hole:postgres", "no writes"))
    run.director.hear(run.trial, Inapplicable("latency:postgres", "no writes"))
    assert run.count_until_finished() == 0
    assert run.history == [Uncovered("latency:postgres", "no writes")]


def test_the_trial_has_its_own_copy_of_just_the_servers_that_it_disrupts():
    assert Directed(["kill", "pause:postgres"]).trial.order.private == {"postgres"}


def test_the_run_keeps_no_record_of_earlier_faults():
    run = Directed(["kill"])
    run.trial.records, run.trial.closed = [object()], 1
    run.answer()
    assert (run.trial.records, run.trial.closed) == ([], 0)


def narrowed(fails, **options):
    tries = []

    def first_failing(candidates):
        tries.extend(candidates)
        return next((faults for faults in candidates if fails({*faults})), None)

    return bisect(tuple(islice(plan(FAULTS, 1), 500)), True, first_failing, **options), tries


def test_any_one_cause_among_hundreds_of_faults_is_found_in_a_few_short_tries():
    for cause in FAULTS:
        best, tries = narrowed(lambda faults, cause=cause: cause in faults)
        assert best == (cause,)
        assert len(tries) <= 11
        assert sum(map(len, tries)) <= 2.5 * len(FAULTS)


def test_a_defect_that_takes_two_faults_keeps_both():
    first, *others = FAULTS
    for pair in ({first, other} for other in others):
        best, tries = narrowed(pair.issubset)
        assert pair <= {*best}
        assert len(best) <= 4
        assert len(tries) <= MOST_TRIES


def test_narrowing_ends_soon_if_no_fault_is_needed_or_none_fails_again_or_it_is_stopped():
    assert narrowed(lambda faults: True) == ((), [()])
    best, tries = narrowed(lambda faults: False)
    assert (best, len(tries)) == (None, 4)
    assert narrowed(lambda faults: True, is_stopped=lambda: True) == (None, [])


def test_a_long_campaign_is_replayed_by_its_seed():
    sink, options = sink_option(subjects.s3, None), Options(seed=7, only=["kill"])
    assert shlex.split(replay_command(sink, options, ["kill:all"] * 500)) == (
        ["rig", "campaign", "--to", "s3", "--seed", "7", "--only", "kill", "--faults", "500"]
    )
    assert replay_command(sink, options, []).endswith("--seed 7 --replay none")


def test_a_fault_that_was_only_armed_has_no_proof():
    events = [{"kind": "armed", "time": 0}, {"kind": "confirmed", "records": 1, "time": 1}]
    assert (proof(events), ended(events)) == ("", None)


def test_recovery_ends_with_the_new_deployments_first_output():
    events = [
        {"kind": "killed", "process": "worker-0", "time": 10},
        {"kind": "confirmed", "records": 5, "time": 11},
        {"kind": "deployed", "time": 12},
        {"kind": "confirmed", "records": 0, "time": 13},
        {"kind": "confirmed", "records": 5, "time": 14},
    ]
    assert (proof(events), ended(events)) == ("worker-0 died of SIGKILL", 10)
    assert confirmations(events, 10) == [14]
    assert confirmations(events[:-1], 10) == []


def test_a_lost_transaction_is_taken_off_the_count_once():
    refused = {"kind": "refused", "checkpoint": 1, "subtask": 0, "records": 3}
    progress = Progress(Feed())
    progress.follow([{"kind": "completed", "records": 10}, refused, refused])
    assert progress.committed == 7
