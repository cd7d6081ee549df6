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


def test_lanes_come_back_when_the_cores_have_room(monkeypatch):
    monkeypatch.setattr(load, "cores", lambda: 2)
    percents = iter([0, 100, 100, 30, 30, 30, 30])
    monkeypatch.setattr(load.psutil, "cpu_percent", lambda: next(percents))
    machine, lanes = load.Load(), []
    machine.note_recovery(0.5, working=9)
    for _ in range(6):
        for _ in range(3):
            machine.note_recovery(20, working=9)
        lanes.append(machine.most_lanes)
    assert lanes == [6, 4, 6, 8, 10, 10]
