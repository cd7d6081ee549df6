import subprocess
import sys

import pytest

from rig.faults import Journal, wait_for
from rig.faults.processes import FaultNotProven, Process, restart_server, server_paused
from rig.servers import Server


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "journal")


@pytest.fixture
def process(journal):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as popen:
        yield Process("subject", popen, journal)
        popen.kill()


def kinds(journal):
    return [event["kind"] for event in journal.events]


def test_each_signal_is_proven_and_journalled(process, journal):
    process.freeze()
    assert process.frozen
    process.thaw()
    wait_for(lambda: not process.frozen, "the thaw", 30)
    process.kill()
    assert kinds(journal) == ["frozen", "thawed", "killed"]


def test_a_signal_that_comes_too_late_is_no_fault(process, journal):
    process.popen.communicate(b"\n")
    for fault in (process.kill, process.freeze, process.thaw):
        with pytest.raises(FaultNotProven):
            fault()
    assert journal.events == []


def test_server_faults_are_proven(redis, journal, monkeypatch):
    if not redis.server.controllable:
        pytest.skip("This disrupts the server, which the rig did not start.")
    with server_paused(redis, journal):
        pass
    restart_server(redis, journal)
    assert kinds(journal) == [f"server_{e}" for e in ("paused", "resumed", "killed", "restarted")]

    for order in ("pause", "kill", "restart"):
        monkeypatch.setattr(Server, order, lambda self: None)
    # The wait ends with the answer, however slow the machine.
    monkeypatch.setattr("rig.faults.processes._UNANSWERED_SECONDS", 60)
    with pytest.raises(FaultNotProven, match="answered"), server_paused(redis, journal):
        pass
    with pytest.raises(FaultNotProven, match="accepted"):
        restart_server(redis, journal)
