import pytest

from rig.faults.disk import Disk
from rig.faults.wire import Action, Request, Role
from rig.faults.wire.folding import Folding
from rig.faults.wire.sequence import Sequence
from tests.disk.support import run, sites, start


def test_each_kind_of_change_is_a_request(disk, state):
    source = """
        os.mkdir("a")
        file = os.open("a/x", os.O_CREAT | os.O_RDWR)
        os.write(file, b"12"); os.pwrite(file, b"3", 2); os.writev(file, [b"4", b"5"])
        os.sendfile(file, os.open(sys.executable, os.O_RDONLY), 0, 5)
        os.fdatasync(file); os.ftruncate(file, 1); os.truncate("a/x", 0)
        os.posix_fallocate(file, 0, 10)
        folder = os.open("a", os.O_RDONLY)
        os.rename("x", "y", src_dir_fd=folder, dst_dir_fd=folder)
        os.link("a/y", "hard"); os.symlink("a", "soft")
        open("soft/../soft/y", "w").close()
        os.unlink("a/y"); os.rmdir("a/"); os.fsync(os.open(".", os.O_RDONLY))
    """
    run(disk, state, source)
    assert [site.removeprefix("disk.") for site in sites(disk)] == [
        *("mkdir/state/a", "open/state/a/x", *["write/state/a/x"] * 4, "sync/state/a/x"),
        *("truncate/state/a/x", "truncate/state/a/x", "allocate/state/a/x", "rename/state/a/y"),
        *("link/state/hard", "link/state/soft", "open/state/a/y", "unlink/state/a/y"),
        *("unlink/state/a", "sync/state"),
    ]
    assert {request.name for request in disk.requests if not request.lasting} == {"disk.sync"}
    assert disk.elsewhere == set()
    assert disk.blind_spots == []


def test_calls_that_change_nothing_are_no_requests(disk, state):
    (state / "old").write_text("x")
    source = """
        import contextlib, socket
        os.makedirs(".", exist_ok=True); open("old").read(); open("old", "a").close()
        for hopeless in (
            lambda: os.unlink("none"), lambda: os.rename("none", "old"), lambda: open("old", "x"),
            lambda: open("none/x", "w"), lambda: os.write(99, b"x"), lambda: os.rmdir("../state"),
        ):
            with contextlib.suppress(OSError):
                hopeless()
        os.write(os.pipe()[1], b"x"); pair = socket.socketpair(); os.write(pair[0].fileno(), b"x")
        open("/dev/null", "w").write("x"); open("/dev/stdout", "w").write("out")
    """
    assert run(disk, state, source) == "out"
    assert (disk.requests, disk.elsewhere) == ([], set())


def test_generated_names_fold(state):
    source = """
        import tempfile, uuid
        for number in range(100):
            file, name = tempfile.mkstemp(prefix="offsets", dir=".")
            os.close(file); os.replace(name, "offsets")
            folder = tempfile.mkdtemp(dir=".")
            open(f"{folder}/part-{number}-{uuid.uuid4()}.json", "w").close()
        open("alice.json", "w")
    """
    with Disk({"out2": state}, fold=Folding(values=["alice"])) as disk:
        run(disk, state, source)
    assert set(sites(disk)) == {
        *("disk.open/out2/*", "disk.rename/out2/offsets", "disk.mkdir/out2/*"),
        *("disk.open/out2/*/part-*.json", "disk.open/out2/*.json"),
    }


@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_sqlite_has_few_sites_and_no_blind_spot(disk, state, mode):
    source = """
        import sqlite3
        db = sqlite3.connect("db", isolation_level=None)
        db.executescript(f"PRAGMA journal_mode={sys.argv[1]}; CREATE TABLE t (x)")
        for number in range(30):
            db.execute("INSERT INTO t VALUES (zeroblob(3000))")
    """
    run(disk, state, source, mode)
    assert "disk.sync/state/db" in sites(disk)
    assert len(set(sites(disk))) <= 14
    assert disk.blind_spots == []


def test_threads_are_connections_and_restarts_are_processes(state):
    source = """
        import threading
        open("a", "w"); thread = threading.Thread(target=open, args=["b", "w"])
        thread.start(); thread.join(); open("c", "w")
    """
    sequence = Sequence()
    with Disk({"s": state}, sequence=sequence) as disk:
        for number in (1, 2):
            sequence.begin_process(number)
            run(disk, state, source)
    assert [request.process for request in disk.requests] == [1, 1, 1, 2, 2, 2]
    assert [str(window) for window in disk.requests[-1].windows] == [
        "disk.open/s/a..disk.open/s/c",
        "disk.open/s/b..disk.open/s/c",
    ]


def test_files_elsewhere_are_listed_and_temporaries_told_apart(disk, state, tmp_path):
    for name in ("appended", "removed", "read"):
        (tmp_path / name).touch()
    source = """
        import tempfile
        os.chdir("..")
        open("appended", "a").close(); os.unlink("removed"); open("read").close()
        os.close(os.open("lock", os.O_CREAT | os.O_EXCL, 0o600)); os.mkdir("checkpoints", 0o700)
        os.mkdir("__pycache__"); open("__pycache__/x.pyc", "w")
        folder = tempfile.mkdtemp(dir="."); open(f"{folder}/inside", "w")
        os.replace(tempfile.mkstemp(prefix="job", dir=".")[1], "replaced")
        tempfile.TemporaryFile(dir=".").write(b"x")
    """
    run(disk, state, source)
    fixed = {"appended", "removed", "lock", "checkpoints", "replaced"}
    assert disk.elsewhere - disk.temporary == {str(tmp_path / name) for name in fixed}
    assert len(disk.temporary) == 3
    assert disk.requests == []


def test_many_temporaries_do_not_hide_a_fixed_file(disk, state, tmp_path):
    source = """
        import tempfile
        for _ in range(1100):
            tempfile.NamedTemporaryFile(dir="..").close()
        open("../fixed", "w")
    """
    run(disk, state, source)
    assert disk.elsewhere - disk.temporary == {str(tmp_path / "fixed")}
    assert len(disk.temporary) == 1000


def test_a_writable_shared_mapping_is_a_blind_spot(disk, state):
    (state / "read").write_text("x")
    (state / "written").write_text("x")
    source = """
        import mmap
        mmap.mmap(os.open("read", os.O_RDWR), 1, prot=mmap.PROT_READ); mmap.mmap(-1, 1)
        mmap.mmap(os.open("written", os.O_RDWR), 1)
    """
    run(disk, state, source)
    assert disk.blind_spots == ["The program mapped state/written, so writes to it are not seen."]


def test_io_uring_is_a_blind_spot(disk, state):
    with start(disk, state, "import ctypes; ctypes.CDLL(None).syscall(425, 0, 0)"):
        pass
    assert "io_uring" in disk.blind_spots[0]


def test_each_request_allows_only_what_can_be_done_to_it(disk, state):
    run(disk, state, "os.write(os.open('x', os.O_CREAT | os.O_WRONLY), b'12')")
    opened, written = ({a for a in Action if request.allows(a)} for request in disk.requests)
    assert opened == {"kill-before", "kill-after", "hold", "error"}
    assert written == opened | {"short-write"}
    assert not Request("redis.SET", 1, 1, 1, 0, Role.COMMIT, True, True).allows("short-write")
    with pytest.raises(ValueError, match="choose from kill-before"):
        disk.arm("disk.write", "drop-reply")
    with pytest.raises(ValueError, match=r"nearest is 'disk\.sync'"):
        disk.arm("disk.fsync", "error")
