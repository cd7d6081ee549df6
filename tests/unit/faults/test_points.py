import io
import re
import time
from pathlib import Path

import pytest

import rig
from rig.faults import POINTS, Fault, FaultPlan, InjectedFault, Journal

POINT = "sink.before_commit"


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "journal")


def throws(plan, at_risk):
    try:
        plan.reach(POINT, at_risk=at_risk)
    except InjectedFault:
        return True
    return False


@pytest.mark.parametrize(("nth", "pattern"), [(1, "-x---"), (3, "----x"), (None, "-xx-x")])
def test_only_hits_with_output_at_risk_count(journal, nth, pattern):
    plan = FaultPlan(journal)
    plan.reach(POINT, at_risk=1)
    plan.arm(fault := Fault(POINT, "throw", nth))
    plan.reach("sink.after_prepare", at_risk=1)
    assert "".join("-x"[throws(plan, at_risk)] for at_risk in (0, 5, 5, 0, 5)) == pattern
    assert len(journal.find("fired", id=fault.id, at_risk=5)) == pattern.count("x")


def test_a_delay_sleeps(journal, monkeypatch):
    monkeypatch.setattr(time, "sleep", (slept := []).append)
    plan = FaultPlan(journal)
    plan.arm(Fault(POINT, "delay", seconds=2))
    plan.reach(POINT)
    assert slept == [2]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["sink.before_comit"], "choose from .*sink.before_commit"),
        ([POINT, "explode"], "choose from exit, throw"),
        ([POINT, "exit", 0], "counted from 1"),
        ([POINT, "delay"], "seconds"),
        ([POINT, "exit", 1, 5], "seconds"),
    ],
)
def test_a_fault_that_could_not_work_is_refused(arguments, advice):
    with pytest.raises(ValueError, match=advice):
        Fault(*arguments)


def test_the_points_are_just_those_that_the_engine_names():
    root = Path(rig.__file__).parent
    files = [*(root / "engine").rglob("*.py"), root / "connector" / "committer.py"]
    pattern = r'"((?:sink|checkpoint|coordinator|worker)\.\w+)"'
    assert {name for file in files for name in re.findall(pattern, file.read_text())} == set(POINTS)


def test_the_journal_waits_for_a_line_to_be_whole(journal):
    journal.record("first", size=1)
    with journal.path.open("ab", buffering=0) as file:
        file.write(b'{"kind": "sec')
        assert [event["kind"] for event in journal.events] == ["first"]
        file.write(b'ond", "size": 2}\n')
    assert journal.wait("second", size=lambda size: size > 1)
    with pytest.raises(TimeoutError, match=r"a 'first' event with \{'size': 1\}"):
        journal.wait("first", since=1, timeout=0, size=1)


def test_the_rest_of_a_line_that_comes_during_a_read_is_not_taken_for_a_line(journal, monkeypatch):
    class Growing(io.FileIO):
        def readinto(self, buffer):
            if not (size := super().readinto(buffer)) and rest:
                with io.FileIO(journal.path, "a") as file:
                    file.write(rest.pop())
            return size

        readall = io.RawIOBase.readall
        read = io.RawIOBase.read

    journal.path.write_bytes(b'{"kind": "fir')
    rest = [b'st"}\n']
    monkeypatch.setattr(Path, "open", lambda path, mode: io.BufferedReader(Growing(path)))
    assert journal.events == []
    assert journal.forget() == [{"kind": "first"}]
    assert journal.events == []


def test_the_journal_passes_over_an_event_whose_writer_was_killed(journal):
    journal.path.write_bytes(b'{"kind": "comple')
    journal.record("killed", note='{"kind": "text"}')
    assert [event["kind"] for event in journal.events] == ["killed"]
