"""A traced program behaves as any other child does."""

import os
import signal
import subprocess
import sys
import tempfile

import psutil
import pytest

from rig.faults.disk import Disk
from rig.waiting import wait_for
from tests.disk.support import contents, run, sites, start

BUSY = """
    import threading
    def work():
        with open("log", "ab", buffering=0) as log:
            while True:
                log.write(b"x")
    for _ in range(3):
        threading.Thread(target=work).start()
"""


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("source", "code"), [("sys.exit(7)", 7), ("os.kill(0, 15)", -15)])
def test_the_exit_status_is_the_programs(disk, state, source, code):
    with start(disk, state, source) as process:
        assert process.wait(30) == process.poll() == code


def test_a_start_that_fails_raises_as_popen_does(disk, state):
    with pytest.raises(FileNotFoundError):
        disk.popen(["/no/such/program"])
    with pytest.raises(FileNotFoundError):
        disk.popen(["true"], cwd=state / "none")
    assert disk.popen(["true"]).wait(30) == 0


def test_signals_reach_their_handlers(disk, state):
    source = """
        import signal
        signal.signal(signal.SIGTERM, lambda *_: (os.mkdir("bye"), sys.exit(3)))
        print(flush=True)
        while True:
            os.sched_yield()
    """
    with start(disk, state, source) as process:
        process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0)
        os.killpg(process.pid, signal.SIGTERM)
        assert process.wait(30) == 3
    assert sites(disk) == ["disk.mkdir/state/bye"]


def test_a_frozen_program_stays_still_beside_its_successor_and_then_goes_on(disk, state):
    def writes():
        return disk.counts.get("disk.write", 0)

    with start(disk, state, BUSY) as zombie:
        for _ in range(5):
            wait_for(lambda before=writes(): writes() > before, "a write", 30)  # noqa: B008
            assert not zombie.frozen
            os.killpg(zombie.pid, signal.SIGSTOP)
            wait_for(lambda: zombie.frozen, "the freeze", 30)
            size = (state / "log").stat().st_size
            run(disk, state, "open('successor', 'w')")
            assert (state / "log").stat().st_size == size
            os.killpg(zombie.pid, signal.SIGCONT)
            wait_for(lambda: not zombie.frozen, "the thaw", 30)
        zombie.kill()


def test_a_program_can_be_frozen_while_a_call_is_held(disk, state):
    fault = disk.arm("disk.mkdir/state/a", "hold")
    with start(disk, state, "os.mkdir('a'); os.mkdir('b')") as process:
        assert fault.wait(30)
        assert not process.frozen
        process.send_signal(signal.SIGSTOP)
        assert process.frozen
        assert fault.release()
        wait_for(lambda: process.frozen, "the freeze", 30)
        assert contents(state) == {"a": None}
        process.send_signal(signal.SIGCONT)
    assert contents(state) == {"a": None, "b": None}


def test_children_and_execs_are_followed(disk, state):
    source = """
        import subprocess, threading
        subprocess.run("mkdir a; (echo x > b) & wait", shell=True, check=True)
        threading.Thread(target=os.execvp, args=["mkdir", ["mkdir", "c"]]).start()
    """
    run(disk, state, source)
    assert sites(disk) == [
        *("disk.mkdir/state/a", "disk.open/state/b", "disk.write/state/b", "disk.mkdir/state/c")
    ]


def test_other_children_keep_their_exit_status(disk, state):
    other = subprocess.Popen(["sh", "-c", "exit 5"])
    wait_for(lambda: is_gone(other.pid), "the other child's end", 30)
    run(disk, state, "pass")
    assert other.wait() == 5


def test_leaving_the_block_ends_even_an_orphan(state):
    with Disk({"state": state}) as disk:
        command = "setsid sleep 600 > /dev/null & echo $!"
        with disk.popen(command, shell=True, stdout=subprocess.PIPE) as shell:
            orphan = int(shell.stdout.readline())
        assert not is_gone(orphan)
    assert is_gone(orphan)


def test_the_program_dies_with_the_rig():
    source = """if True:
        from rig.faults.disk import Disk
        print(Disk({}).popen(["sleep", "600"], start_new_session=True).pid, flush=True)
        input()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", source], **pipes) as rig:
        program = int(rig.stdout.readline())
        rig.kill()
    wait_for(lambda: is_gone(program), "the program's end", 30)


def test_a_tracer_that_fails_kills_the_program_and_says_so(state):
    disk = Disk({"state": state})
    disk.arm("disk.mkdir", "error", when=lambda _: 1 / 0)
    with start(disk, state, "os.mkdir('a')") as process:
        assert process.wait(30) == -signal.SIGKILL
    assert "ZeroDivisionError" in disk.blind_spots[0]
    with pytest.raises(RuntimeError, match="tracer failed"):
        disk.__exit__()


def test_a_system_that_refuses_to_trace_is_an_obstacle(disk):
    # A process can have only one tracer, so a traced rig is refused as under Yama.
    source = "from rig.faults.disk import Disk; print(Disk.obstacle())"
    assert "does not let the rig trace" in run(disk, None, source)


def test_root_is_not_needed():
    source = """if True:
        import ctypes, os, sys
        from rig.faults.disk import Disk
        if os.getuid() == 0:
            os.setgid(65534); os.setuid(65534)
            # A change of user clears this flag, which an ordinary user's process has.
            ctypes.CDLL(None).prctl(4, 1, 0, 0, 0)
        with Disk({"state": sys.argv[1]}) as disk:
            disk.arm("disk.rename", "kill-after", kill=lambda: None)
            code = disk.popen("echo x > a; mv a b", shell=True, cwd=sys.argv[1]).wait()
        print(os.getuid() > 0, Disk.obstacle(), code, os.listdir(sys.argv[1]), disk.blind_spots)
    """
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)  # noqa: PTH101
        output = subprocess.check_output([sys.executable, "-c", source, folder], text=True)
    assert output == "True None 137 ['b'] []\n"
