"""Servers start once, only when wanted, and never outlive the run."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from rig.servers import Pool, Unavailable
from rig.servers.cache import CacheEntry
from rig.servers.install import locate
from rig.servers.process import is_running
from rig.servers.recipe import recipe_for

PYTEST = [sys.executable, "-m", "pytest", "--servers=process", "-q"]
TELL = """
import json, os, signal, time
import pytest

def tell(namespace, request):
    pool = request.config.pluginmanager.getplugin("rig-servers").pool
    keepers = {p.stem: json.loads(p.read_text())["pid"] for p in pool.directory.glob("*.json")}
    with open("told", "a") as told:
        facts = {"port": namespace.port, "keepers": keepers, "pool": str(pool.directory)}
        print(json.dumps(facts), file=told)
"""


@pytest.fixture
def project(pytester, monkeypatch, tmp_path, request):
    for name in ("postgres", "redis"):
        if not locate(recipe_for(name)) and not request.config.getoption("require_live"):
            pytest.skip(f"needs `rig servers install {name}`")
    monkeypatch.setenv("RIG_WARM_DIR", str(tmp_path / "warm"))
    return pytester


def told(project):
    lines = (project.path / "told").read_text().split("\n")[:-1]
    return [*map(json.loads, lines)]


def keepers(project):
    """Those that are still running."""
    pids = told(project)[0]["keepers"].values()
    return [p for p in psutil.process_iter() if p.pid in pids and is_running(p)]


def until(condition, what):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


def test_only_the_wanted_server_starts_and_workers_share_it(project):
    project.makepyfile(
        TELL
        + """
@pytest.mark.parametrize("n", range(4))
def test_postgres(postgres, request, n): tell(postgres, request)
def test_other(redis): assert False
"""
    )
    project.run(*PYTEST, "-k", "postgres", "-n", "2", "--dist=each").assert_outcomes(passed=8)
    assert len({facts["port"] for facts in told(project)}) == 1
    assert {name for facts in told(project) for name in facts["keepers"]} == {"postgres"}
    assert not keepers(project)


def test_crashed_worker_leaves_the_server_fit_for_the_others(project):
    project.makepyfile(
        TELL
        + """
def test_crash(redis, request):
    redis.server.kill()
    os.kill(os.getpid(), signal.SIGKILL)
def test_after(redis, request):
    from rig.servers.recipes.redis import connect
    assert connect(redis.url).ping()
    tell(redis, request)
"""
    )
    project.run(*PYTEST, "-n", "1").assert_outcomes(failed=1, passed=1)
    assert not keepers(project)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
def test_nothing_outlives_a_run_that_is_cut_short(project, how):
    project.makepyfile(
        TELL
        + """
from rig.adapters.memory import MemoryCheckpointStore
from rig.contracts.launcher import Launcher

def test(postgres, redis, request):
    instance = (launcher := Launcher()).launch(MemoryCheckpointStore)
    request.addfinalizer(launcher.close)
    instance.signal(signal.SIGSTOP)
    redis.server.pause()
    tell(postgres, request)
    signal.pause()
"""
    )
    # A shell's background jobs inherit an ignored SIGINT.
    listen = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(PYTEST, stdout=subprocess.DEVNULL, preexec_fn=listen) as run:
        try:
            until(lambda: (project.path / "told").exists() and told(project), "the test")
            family = psutil.Process(run.pid).children(recursive=True)
            data = [
                Path(server.cwd()) for keeper in keepers(project) for server in keeper.children()
            ]
        finally:
            run.send_signal(how)
    assert len(data) == 2
    until(lambda: not any(map(is_running, family)), "its processes to end")
    assert [path for path in (*data, Path(told(project)[0]["pool"])) if path.exists()] == []


def test_warm_server_serves_later_runs_until_it_is_brought_down(project):
    def rig(*arguments):
        return str(project.run(sys.executable, "-m", "rig", "servers", *arguments).stdout)

    project.makepyfile(TELL + "def test(redis, request): tell(redis, request)")
    try:
        rig("up", "--servers=process", "redis")
        project.run(*PYTEST).assert_outcomes(passed=1)
        assert f":{told(project)[0]['port']}" in rig("status", "redis")
    finally:
        rig("down")
    assert rig("status", "redis").split() == ["redis", "down"]


@pytest.mark.usefixtures("project")
def test_two_rigs_at_once_keep_apart():
    with Pool("process") as one, Pool("process") as other:
        one.start("redis")
        survivor = other.server("redis")
        assert one.server("redis").url != survivor.url
        one.close()
        assert survivor.recipe.probe(survivor.url)


def test_users_server_is_never_disrupted(redis, monkeypatch):
    monkeypatch.setenv("RIG_REDIS_URL", redis.server.url)
    with Pool("url") as pool, pytest.raises(Unavailable, match="will not pause"):
        pool.server("redis").pause()


def test_interrupted_install_is_ignored_and_done_again(tmp_path, monkeypatch):
    monkeypatch.setenv("RIG_CACHE_DIR", str(tmp_path))
    script = """
import os
from rig.servers.cache import CacheEntry
CacheEntry("program").ensure(lambda path: ((path / "half").touch(), os.kill(os.getpid(), 9)))
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert not CacheEntry("program").complete
    path = CacheEntry("program").ensure(lambda path: (path / "whole").touch())
    assert os.listdir(path) == ["whole"]  # noqa: PTH208
