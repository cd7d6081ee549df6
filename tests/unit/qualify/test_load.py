import pytest

from rig.qualify.explore import load


@pytest.mark.parametrize(
    ("percent", "seconds", "lanes"), [(100, 20, 6), (100, 4, 10), (40, 20, 10)]
)
def test_only_slow_recoveries_on_full_cores_cost_lanes(monkeypatch, percent, seconds, lanes):
    monkeypatch.setattr(load, "cores", lambda: 2)
    monkeypatch.setattr(load.psutil, "cpu_percent", lambda: percent)
    machine = load.Load()
    for recovery in (0.5, seconds, 0.5, seconds):
        machine.note_recovery(recovery, working=9)
    assert machine.most_lanes == lanes
