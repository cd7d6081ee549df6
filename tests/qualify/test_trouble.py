"""When the rig or its servers are in trouble, the verdict says so and nothing is left behind."""

import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from rig.servers import urls
from rig.servers.process import is_running
from rig.waiting import wait_for
from tests.qualify.support import example, logs, pipeline

COPY = "--workload copy --to redis"
PHASES = [
    "starting the servers",
    "starting the subject",
    "injecting zombie",
    "injecting server-pause",
    "waiting for late output",
    "narrowing",
]


def test_after_ctrl_c_the_folder_is_judged_again_offline(start_rig):
    rig = start_rig("redis")
    rig.qualify(f"{COPY} --budget 10m", pipeline("unruly", "copy"))
    rig.await_phase("injecting kill-before")
    rig.process.send_signal(signal.SIGINT)
    assert rig.wait() == 3, rig.printed
    assert not rig.processes()
    first = rig.result
    assert first.reason == "The run was interrupted."
    assert first.faults[0].fired
    assert first.comparison.observed_rows

    rig.start("report", rig.folder, "--json", "result.json")
    assert rig.wait() == 3
    assert rig.result == first


def test_a_second_ctrl_c_leaves_no_temporary_folder(start_rig, tmp_path):
    rig = start_rig("redis")
    (scratch := tmp_path / "tmp").mkdir()
    rig.environment["TMPDIR"] = str(scratch)
    rig.qualify(f"{COPY} --budget 10m", pipeline("unruly", "copy"))
    rig.await_phase("injecting")
    assert list(scratch.iterdir())
    while rig.process.poll() is None and "INCONCLUSIVE" not in rig.printed:
        rig.process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            rig.process.wait(0.02)
    rig.wait()
    assert "The run was interrupted" in rig.printed
    assert list(scratch.iterdir()) == []


def is_frozen(process):
    """A traced process also stops for a moment at each file call, so it takes two looks."""
    stopped = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
    switches = process.num_ctx_switches()
    time.sleep(0.1)
    return process.status() in stopped and process.num_ctx_switches() == switches


def test_after_sigkill_a_frozen_pipeline_and_its_children_are_ended(start_rig):
    rig = start_rig("redis")
    rig.qualify(f"{COPY} --replay zombie:redis.EXEC", pipeline("unruly", "forks-and-floods"))

    def frozen():
        return bool(
            rig.processes(
                lambda process: "forks-and-floods" in process.cmdline() and is_frozen(process)
            )
        )

    wait_for(frozen, "the zombie", 300)
    rig.process.kill()
    wait_for(lambda: not rig.processes(), "its processes to end", 60)
    rig.start("report", rig.folder)
    assert rig.wait() == 3
    assert "The run was cut short." in rig.printed


@pytest.mark.nightly
@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=repr)
def test_no_signal_in_any_phase_leaves_a_process(start_rig, number, phase):
    rig = start_rig("redis", shared=False)
    if phase == "narrowing":
        rig.qualify(COPY, pipeline("flawed", "offsets-outside-multi"))
    else:
        faults = "--replay zombie:redis.EXEC,server-pause:redis --settle 5"
        rig.qualify(f"{COPY} {faults}", pipeline("unruly", "copy"))
    rig.await_phase(phase)
    family = psutil.Process(rig.process.pid).children(recursive=True)
    rig.process.send_signal(number)
    verdict = 1 if phase == "narrowing" else 3
    assert rig.wait() == (-number if number == signal.SIGKILL else verdict), rig.printed
    wait_for(lambda: not rig.processes() and not any(map(is_running, family)), "the end", 120)
    rig.start("report", rig.folder)
    assert rig.wait() == verdict, rig.printed


@pytest.mark.parametrize("store", ["redis", pytest.param("kafka", marks=pytest.mark.nightly)])
def test_a_server_that_dies_by_itself_is_not_blamed_on_the_pipeline(start_rig, store):
    rig = start_rig("redis", shared=False)
    rig.qualify(f"{COPY} --budget 10m --only kill", pipeline("unruly", "copy"))
    rig.await_phase("injecting")
    [keeper] = rig.processes(lambda process: {"rig.servers.keeper", store} <= {*process.cmdline()})
    if not keeper.children():
        pytest.skip("needs servers that are processes")
    keeper.children()[0].kill()
    assert rig.wait() == 3, rig.printed
    assert "The rig had trouble" in rig.result.reason
    assert store in rig.result.reason.lower()
    assert not rig.processes()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_inconclusive(start_rig):
    rig = start_rig("redis")
    rig.qualify(f"{COPY} --budget 10m", pipeline("unruly", "copy"))
    rig.await_phase("injecting")
    (rig.folder / "full").symlink_to("/dev/full")
    (rig.folder / "full").replace(rig.folder / "history.jsonl")
    assert rig.wait() == 3, rig.printed
    assert "INCONCLUSIVE" in rig.printed
    assert "No space left on device" in rig.printed
    assert "Traceback" not in rig.printed
    assert not rig.processes()


def test_a_server_of_ones_own_is_not_disrupted_and_its_password_is_nowhere(start_rig, postgres):
    rig = start_rig("postgres")
    url = rig.environment["RIG_POSTGRES_URL"] = postgres.server.url
    _, password = urls.credentials(url)
    if not password:
        pytest.skip("needs a server with a password")
    script = 'env | grep RIG_; echo "$0" >&2; exec "$@"'
    rig.qualify("--workload copy --to postgres", ["sh", "-c", script, url, *example("wrong")])
    assert rig.wait() == 1, rig.printed

    assert any(gap.why == "the postgres server is yours" for gap in rig.result.uncovered)
    assert ":***@" in logs(rig.folder)[0].read_text()
    files = [path for path in rig.directory.rglob("*") if path.is_file()]
    assert len(files) > 12
    assert [path for path in files if password.encode() in path.read_bytes()] == []
