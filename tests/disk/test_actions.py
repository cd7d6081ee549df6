import errno
import signal

import pytest

from tests.disk.support import contents, crash, run, start

TWO_FILES = """
    for name in ("totals", "offsets"):
        with open(temporary := f"{name}.{os.getpid()}", "w") as file:
            file.write("new"); file.flush(); os.fsync(file.fileno())
        os.replace(temporary, name)
"""


@pytest.mark.parametrize(
    ("site", "action", "found"),
    [
        ("disk.rename/state/totals", "kill-before", ("old", "old")),
        ("disk.rename/state/totals", "kill-after", ("new", "old")),
        ("disk.rename/state/offsets", "kill-before", ("new", "old")),
        ("disk.rename/state/offsets", "kill-after", ("new", "new")),
    ],
)
def test_a_kill_lands_on_the_right_side_of_a_call(disk, state, site, action, found):
    for name in ("totals", "offsets"):
        (state / name).write_text("old")
    crash(disk, state, TWO_FILES, site, action)
    assert (contents(state)["totals"], contents(state)["offsets"]) == found


def test_a_kill_after_a_truncating_open_leaves_an_empty_file(disk, state):
    (state / "offsets").write_text("old")
    crash(disk, state, "open('offsets', 'w').write('new')", "disk.open", "kill-after")
    assert contents(state) == {"offsets": ""}


def test_a_caller_that_the_kill_misses_still_dies_there(disk, state):
    fault = disk.arm("disk.mkdir", "kill-before", kill=lambda: None)
    with start(disk, state, "os.mkdir('a')") as process:
        assert process.wait(30) == -signal.SIGKILL
    assert fault.fired
    assert contents(state) == {}


def test_a_kill_that_raises_has_not_fired(disk, state):
    fault = disk.arm("disk.mkdir", "kill-before", kill=lambda: 1 / 0)
    run(disk, state, "os.mkdir('a')")
    assert not fault.fired
    assert "ZeroDivisionError" in str(fault)
    assert contents(state) == {"a": None}


@pytest.mark.parametrize(
    ("name", "code", "left"),
    [
        ("disk.open", errno.ENOSPC, {}),
        ("disk.write", errno.ENOSPC, {"a": ""}),
        ("disk.sync", errno.EIO, {"a": "12"}),
        ("disk.rename", errno.ENOSPC, {"a": "12"}),
        ("disk.unlink", errno.EIO, {"b": "12"}),
    ],
)
def test_a_refused_call_does_not_run(disk, state, name, code, left):
    source = """
        try:
            file = os.open("a", os.O_CREAT | os.O_WRONLY)
            os.write(file, b"12"); os.fsync(file); os.rename("a", "b"); os.unlink("b")
        except OSError as error:
            print(error.errno)
    """
    fault = disk.arm(name, "error")
    assert int(run(disk, state, source)) == code
    assert fault.fired
    assert contents(state) == left


@pytest.mark.parametrize(
    ("call", "left"),
    [
        ("os.write(file, b'123456')", "123"),
        ("os.pwrite(file, b'123456', 0)", "123"),
        ("os.writev(file, [b'', b'12345', b'6'])", "123"),
        ("os.pwritev(file, [b'12', b'3456'], 0)", "12"),
    ],
)
def test_a_short_write_says_how_much_it_wrote(disk, state, call, left):
    fault = disk.arm("disk.write", "short-write")
    source = f"file = os.open('a', os.O_CREAT | os.O_WRONLY); print({call})"
    assert int(run(disk, state, source)) == len(left)
    assert fault.fired
    assert contents(state) == {"a": left}


def test_a_writer_that_loops_survives_a_short_write(disk, state):
    fault = disk.arm("disk.write", "short-write")
    run(disk, state, "with open('a', 'w') as file: file.write('123456')")
    assert fault.fired
    assert contents(state) == {"a": "123456"}


def test_one_byte_cannot_be_cut_short(disk, state):
    fault = disk.arm("disk.write", "short-write")
    run(disk, state, "with open('a', 'w') as file: file.write('1')")
    assert not fault.fired
    assert contents(state) == {"a": "1"}


def test_a_hold_stops_one_thread_only(disk, state):
    source = """
        import threading
        threading.Thread(target=os.mkdir, args=["held"]).start()
        input(); os.mkdir("free"); print(flush=True)
    """
    fault = disk.arm("disk.mkdir/state/held", "hold")
    with start(disk, state, source) as process:
        assert fault.wait(30)
        print(file=process.stdin, flush=True)
        process.stdout.readline()
        assert contents(state) == {"free": None}
        assert fault.release()
        assert contents(state) == {"free": None, "held": None}


def test_a_held_call_dies_with_its_program(disk, state):
    fault = disk.arm("disk.mkdir", "hold")
    with start(disk, state, "os.mkdir('a')") as process:
        assert fault.wait(30)
        process.kill()
    assert not fault.release()
    assert contents(state) == {}
