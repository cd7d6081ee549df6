"""A pipeline that syncs what it relies on survives the loss of power, and another does not."""

import pytest

from tests.qualify.support import pipeline

OPTIONS = {"workload": "running-total", "from_": "redis", "to": "postgres", "keyed": True}


@pytest.mark.parametrize(("how", "passes"), [("synced", True), ("unsynced-rename", False)])
def test_a_rename_that_was_not_synced_is_taken_back(quickly, how, passes):
    replay = ["kill-after:redis.XTRIM", "power-loss:redis.XTRIM"]
    result = quickly(
        pipeline("saver", how), **OPTIONS, power_loss=True, replay=replay, narrow=False
    )
    assert result.passed == passes, result
    assert passes or result.findings[0].faults == replay[-1:]


@pytest.mark.nightly
@pytest.mark.parametrize(
    ("how", "power_loss"), [("synced", True), ("sqlite", True), ("unsynced-rename", False)]
)
def test_the_whole_plan_is_survived(qualify, how, power_loss):
    result = qualify(pipeline("saver", how), **OPTIONS, power_loss=power_loss, skip="zombie")
    assert result.passed, result
    assert power_loss == ("power-loss-of-data" in {fault.kind for fault in result.faults})
