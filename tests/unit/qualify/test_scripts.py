"""Trials whose faults are given."""

import pytest

from rig.faults import Fault
from rig.qualify.explore.scripts import Script, Scripts
from rig.qualify.record.history import Purpose
from tests.report.runs import OFFSETS, ORDERS
from tests.unit.qualify.simulation import Model, make_runner


def play(path, model, *lists, lanes=2, enough=lambda scripts: False):
    fake, runner = make_runner(path, model, lanes)
    scripts = [Script([Fault.parse(name) for name in names]) for names in lists]
    runner.run(Scripts(runner, scripts, Purpose.VERDICT, lambda: enough(scripts)))
    return fake, scripts


def test_faults_come_in_order_with_a_new_trial_for_a_new_job(tmp_path):
    names = ["kill", "server-restart:postgres", f"start~kill-after:{ORDERS}", "sigterm"]
    fake, _ = play(tmp_path, Model(), names)
    assert fake.injected == list(zip([1, 1, 2, 2], names, strict=True))


def test_a_script_goes_on_in_a_new_trial_when_the_input_runs_out(tmp_path):
    fake, _ = play(tmp_path, Model(faults_per_trial=1), ["kill", "sigterm"])
    assert fake.injected == [(1, "kill"), (2, "sigterm")]


def test_a_fault_that_cannot_fire_does_not_hold_up_the_rest(tmp_path):
    fake, [script] = play(tmp_path, Model(never_again=(OFFSETS,)), [f"error:{OFFSETS}", "kill"])
    assert script.over
    assert fake.injected[-1] == (1, "kill")


def test_a_script_ends_at_its_defect(tmp_path):
    fake, [script] = play(tmp_path, Model(breaks_after="kill"), ["kill", "sigterm"])
    assert fake.injected == [(1, "kill")]
    assert script.results[0].forbidden


def test_once_it_is_enough_the_rest_are_cancelled_or_never_started(tmp_path):
    lists = ["kill"], ["sigterm"] * 20, ["kill"]
    _, [_, long, last] = play(tmp_path, Model(), *lists, enough=lambda scripts: scripts[0].over)
    assert not long.results[0].complete
    assert last.results == []


def test_an_error_in_the_run_leaves_no_trial_running(tmp_path):
    def interrupt(entry, trial):
        if trial:
            raise KeyboardInterrupt

    _, runner = make_runner(tmp_path, Model(), 2)
    runner.folder.listener = interrupt
    with pytest.raises(KeyboardInterrupt):
        runner.run(Scripts(runner, [Script(), Script()], Purpose.VERDICT))
    assert (runner.running, list(runner.results)) == ({}, [1, 2])
