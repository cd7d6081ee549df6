"""Exploration, with the real runner, on a simulated pipeline."""

import random

import pytest

from rig.qualify.explore.plan import Scope
from rig.qualify.judge import coverage
from rig.qualify.record.history import Status
from tests.report.runs import OFFSETS, ORDERS
from tests.unit.qualify.simulation import DEADLINE, Model, explore, status_of

REPAIR, CHECKPOINT = "postgres.DELETE/staging", "disk.rename/checkpoint"
KILLS = Scope(only=["kill-after", "kill-before", "kill-between", "kill"])


def left_open(cells):
    return [c for c in cells if c.status is Status.LEFT_OUT and "--" not in c.why]


def settled(cells):
    return {(c.family, c.place) for c in cells if c.status in (Status.DONE, Status.COVERED)}


def random_model(seed):
    chance = random.Random(seed)
    causes = ["kill", "kill-after", "error", "sigterm", "server-restart", "start"]
    return Model(
        cycle=(ORDERS, OFFSETS, "postgres.COMMIT/beat")[: chance.randint(1, 3)],
        brought_by={f"postgres.DELETE/t{n}": chance.choice(causes) for n in range(seed % 3)},
        faults_per_trial=chance.choice([3, 1000]),
    )


@pytest.mark.parametrize("seed", range(6))
def test_it_ends_with_every_case_settled_and_none_in_two_trials_at_once(tmp_path, seed):
    lanes = (1, 3, 8, None, 2, 5)[seed]
    fake, explorer, cells = explore(tmp_path, random_model(seed), lanes, watch=5, must_resume=True)
    assert (explorer.stopped, left_open(cells), fake.doubled) == ("", [], [])
    assert coverage.doubt(coverage.merge([cells], True), [], is_narrowed=False) is None
    assert not lanes or fake.most_at_once <= lanes
    assert explorer.coverage().watched >= 5


@pytest.mark.parametrize(("seed", "count"), [(0, 2), (1, 3), (8, 2)])
def test_shards_together_cover_what_one_run_does(tmp_path, seed, count):
    whole, _, cells = explore(tmp_path / "whole", random_model(seed))
    shards = [
        explore(tmp_path / str(n), random_model(seed), scope=Scope(shard=(n, count)))
        for n in range(1, count + 1)
    ]
    merged = coverage.merge([table for _, _, table in shards], all_shards=True)
    assert settled(merged) >= settled(coverage.merge([cells], all_shards=True))
    assert all(len(fake.injected) < len(whole.injected) for fake, _, _ in shards)


def test_a_site_of_recovery_is_crashed_after_its_lead_in(tmp_path):
    fake, _, cells = explore(tmp_path, Model(brought_by={REPAIR: "kill"}), scope=KILLS)
    assert status_of(cells, "kill-after", REPAIR) is Status.DONE
    assert all("~" in fault for _, fault in fake.injected if REPAIR in fault)


@pytest.mark.parametrize("lanes", [1, 4])
def test_a_server_is_disrupted_by_one_trial_that_has_its_own(tmp_path, lanes):
    fake, _, cells = explore(tmp_path, Model(), lanes)
    [number] = {number for number, fault in fake.injected if fault.startswith("server-")}
    assert {n: o.private for n, o in fake.orders.items() if o.private} == {number: {"postgres"}}
    assert status_of(cells, "server-restart", "kafka") is Status.NOT_APPLICABLE


def test_a_site_that_never_comes_again_is_given_up_and_denies_a_pass(tmp_path):
    _, _, cells = explore(tmp_path, Model(never_again=(OFFSETS,)))
    assert status_of(cells, "kill-after", OFFSETS) is Status.NOT_REACHED
    assert OFFSETS in coverage.doubt(coverage.merge([cells], True), [], is_narrowed=False)


def test_a_budget_of_nothing_still_crashes_at_each_effect_and_lists_the_rest(tmp_path):
    _, _, cells = explore(tmp_path, Model(), budget=0)
    assert {status_of(cells, "kill-after", name) for name in (ORDERS, OFFSETS)} == {Status.DONE}
    assert {cell.why for cell in left_open(cells)} == {"the budget was spent"}


@pytest.mark.parametrize("lanes", [1, 4])
def test_a_long_budget_is_spent_on_repeats_and_no_longer(tmp_path, lanes):
    fake, _, _ = explore(tmp_path, Model(), lanes, KILLS, budget=40)
    assert 40 <= fake.time - 1000 < 50
    assert len(fake.injected) > 2 * len({fault for _, fault in fake.injected})


@pytest.mark.parametrize("lanes", [1, 4])
def test_it_waits_for_a_slow_checkpoint_and_crashes_at_it(tmp_path, lanes):
    model = Model((ORDERS,), slow={CHECKPOINT: 60}, resumes_after=CHECKPOINT)
    _, _, cells = explore(tmp_path, model, lanes, watch=15, must_resume=True)
    assert status_of(cells, "kill-after", CHECKPOINT) is Status.DONE
    assert left_open(cells) == []


@pytest.mark.parametrize("lanes", [1, 4])
def test_one_that_never_resumes_is_watched_to_the_deadline_and_then_killed(tmp_path, lanes):
    model = Model(resumes_after="nothing")
    fake, explorer, _ = explore(tmp_path, model, lanes, must_resume=True)
    assert DEADLINE <= explorer.coverage().watched < DEADLINE + 5
    assert [fault for _, fault in fake.injected].count("kill") == 2  # The plan has the first.


def test_a_defect_ends_the_run_and_the_table_says_so(tmp_path):
    _, explorer, cells = explore(tmp_path, Model(breaks_after=f"kill-before:{ORDERS}"))
    assert {cell.why for cell in left_open(cells)} == {"the run ended at its first defect"}
    assert not explorer.collision


@pytest.mark.parametrize("model", [Model(holds=("port 8080",)), Model(runs_alone=True)])
def test_copies_that_collide_are_found_out_and_one_lane_does_for_them(tmp_path, model):
    assert explore(tmp_path / "many", model, lanes=None)[1].collision
    _, explorer, cells = explore(tmp_path / "one", model, lanes=1)
    assert (explorer.collision, left_open(cells)) == ("", [])
