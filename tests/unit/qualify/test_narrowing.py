"""The search for the fewest faults."""

import random

import pytest

from rig.faults import Fault
from rig.qualify.explore.narrowing import narrow

FAULTS = tuple(Fault(f"postgres.COMMIT/t{n}", "kill-after") for n in range(15))


def search(suspects, fails, may_need_none=False):
    """Return the result, and whether each run that was made failed."""
    runs = {}

    def first_failing(candidates):
        for faults in candidates:
            assert faults not in runs
            runs[faults] = fails(faults)
            if runs[faults]:
                return faults
        return None

    return narrow(suspects, may_need_none, first_failing), runs


@pytest.mark.parametrize("culprit", FAULTS, ids=str)
def test_one_fault_that_matters_is_found_wherever_it_is(culprit):
    assert search(FAULTS, lambda faults: culprit in faults)[0] == (culprit,)


def test_two_that_matter_among_a_few_are_found_in_their_order():
    for first in FAULTS[:5]:
        pair = first, FAULTS[5]
        assert search(FAULTS[:6], lambda faults, pair=pair: {*pair} <= {*faults})[0] == pair


def test_two_that_matter_far_apart_lose_most_of_the_rest():
    best, _ = search(FAULTS, lambda faults: {FAULTS[0], FAULTS[-1]} <= {*faults})
    assert len(best) <= len(FAULTS) // 2


def test_it_claims_only_what_a_run_has_shown_however_flaky_the_defect():
    chance = random.Random(1)
    for _ in range(300):
        suspects = tuple(chance.choices(FAULTS, k=chance.randint(0, 15)))
        best, runs = search(suspects, lambda _: chance.random() < 0.15, chance.random() < 0.5)
        assert runs[best] if best is not None else not any(runs.values())
        assert len(runs) <= 24


def test_a_defect_that_needs_no_fault_blames_none():
    assert search(FAULTS, lambda _: True, may_need_none=True)[0] == ()


@pytest.mark.parametrize("half", ["sigterm", "error:postgres.COMMIT"])
def test_the_half_of_a_chain_that_is_not_needed_is_dropped(half):
    chain = Fault.parse("sigterm~error:postgres.COMMIT")
    best, _ = search((chain,), lambda faults: any(half in str(fault) for fault in faults))
    assert best == (Fault.parse(half),)
