"""What is particular to containers. `test_live.py` covers the rest, with `--servers container`."""

import os
import runpy
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import yaml

from rig.servers import Pool, ServerError, Unavailable
from rig.servers.container import ContainerHost, connect_engine
from rig.servers.image import built_image
from rig.servers.install import locate
from rig.servers.recipe import recipe_for, server_names
from rig.servers.remote import RemoteKeeper

CHECKOUT = Path(__file__).parents[2]


def test_compose_file_is_in_step_with_the_recipes():
    written = (CHECKOUT / "compose.yaml").read_text()
    render = runpy.run_path(str(CHECKOUT / "docker/compose.py"))["render"]
    assert written == render(), "Run `python docker/compose.py write`."


def test_compose_file_publishes_each_server_on_loopback_only():
    services = yaml.safe_load((CHECKOUT / "compose.yaml").read_text())["services"]
    assert sorted(services) == server_names()
    published = [port for service in services.values() for port in service["ports"]]
    assert len(set(published)) == len(services)
    assert all(port.startswith("127.0.0.1:") for port in published)


@pytest.fixture
def dead_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    monkeypatch.delenv("RIG_REDIS_IMAGE", raising=False)


@pytest.fixture
def unanswered_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_dead_engine_is_an_obstacle(dead_engine):
    assert "did not answer" in ContainerHost.obstacle(recipe_for("redis"))


def test_chosen_image_is_not_given_up_for_a_process(dead_engine, monkeypatch):
    monkeypatch.setenv("RIG_REDIS_IMAGE", "redis:7")
    with pytest.raises(ServerError, match="RIG_REDIS_IMAGE is set, but the Docker engine"):
        ContainerHost.obstacle(recipe_for("redis"))


def test_engine_over_tcp_is_refused(monkeypatch, unanswered_port):
    monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{unanswered_port}")
    with pytest.raises(Unavailable, match="on this machine"):
        connect_engine()


@pytest.fixture
def engine(request, monkeypatch, tmp_path):
    if request.config.getoption("--servers") != "container":
        pytest.skip("needs --servers container")
    monkeypatch.setenv("RIG_WARM_DIR", str(tmp_path / "none"))
    with closing(connect_engine()) as client:
        yield client


def container_at(engine, port):
    (container,) = engine.containers.list(filters={"publish": str(port)})
    return container


@pytest.mark.parametrize("name", server_names())
def test_container_is_unprivileged_and_published_on_loopback_only(engine, request, name):
    namespace = request.getfixturevalue(name)
    container = container_at(engine, namespace.port)
    published = [binding for bindings in container.ports.values() for binding in bindings or ()]
    assert published == [{"HostIp": "127.0.0.1", "HostPort": str(namespace.port)}]
    assert container.exec_run("id -u").output == b"65534\n"


def test_image_that_cannot_be_pulled_is_an_error(engine, monkeypatch, unanswered_port):
    monkeypatch.setenv("RIG_REDIS_IMAGE", f"127.0.0.1:{unanswered_port}/redis:1")
    with Pool() as pool, pytest.raises(ServerError, match="cannot be pulled"):
        pool.server("redis")


def test_image_without_the_server_is_an_error(engine, monkeypatch):
    monkeypatch.setenv("RIG_REDIS_IMAGE", built_image(recipe_for("s3")))
    with Pool("container") as pool, pytest.raises(ServerError, match="has no redis-server"):
        pool.server("redis")


def test_no_container_outlives_a_killed_pytest(engine, tmp_path):
    stores = ", ".join(server_names())
    (tmp_path / "test_inner.py").write_text(f"""
import signal

def test({stores}):
    redis.server.pause()
    postgres.server.kill()
    print("\\nports", *(store.port for store in [{stores}]), flush=True)
    signal.pause()
""")
    command = [sys.executable, "-m", "pytest", "-s", "--servers=container", "--require-live"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as run:
        try:
            ports = next(line for line in run.stdout if line.startswith("ports ")).split()[1:]
            ours = {
                container.id
                for container in engine.containers.list(all=True, ignore_removed=True)
                for bindings in (container.attrs["HostConfig"]["PortBindings"] or {}).values()
                if bindings[0]["HostPort"] in ports
            }
        finally:
            run.kill()
    assert len(ours) == len(server_names())
    deadline = time.monotonic() + 60
    while ours & {container["Id"] for container in engine.api.containers(all=True)}:
        assert time.monotonic() < deadline, "Waited 60 s for the containers to be removed."
        time.sleep(0.05)


@pytest.fixture
def failing_container(dead_engine, monkeypatch):
    """Makes a pool whose engine has died since the pool chose a container for Redis."""
    if not locate(recipe_for("redis")):
        pytest.skip("needs `rig servers install redis`")
    monkeypatch.delenv("RIG_REDIS_URL", raising=False)
    with ExitStack() as cleanup:

        def make(way=None):
            pool = cleanup.enter_context(Pool(way, warm=False))
            pool.directory.mkdir()
            RemoteKeeper(pool.directory, "redis").spawn("container", os.getpid())
            return pool

        yield make


def test_failed_container_gives_way_to_one_process_and_says_so(failing_container, caplog):
    address = failing_container().address
    with ThreadPoolExecutor() as threads:
        servers = list(threads.map(lambda _: Pool.join(address).server("redis"), range(4)))
    assert len({server.url for server in servers}) == 1
    for server in servers:
        assert "(process, as its container failed: " in str(server)
        assert "the Docker engine did not answer" in str(server)
    assert caplog.text.count("A local process takes the place of a container") == 1


def test_container_that_was_asked_for_does_not_give_way(failing_container):
    with pytest.raises(ServerError, match="the Docker engine did not answer"):
        failing_container("container").server("redis")


SHAKY = """
from rig.servers.image import built_image
from rig.servers.recipes import redis

class Shaky(redis.Redis):
    name, image = "shaky", built_image(redis.recipe)

    def command(self, site):
        in_container = site.bind == "0.0.0.0"
        return ["sh", "-c", "echo wrong kernel; exit 1"] if in_container else super().command(site)

recipe = Shaky()
"""


def test_server_that_exits_in_its_container_runs_as_a_process(engine, pytester):
    pytester.makepyfile(shaky=SHAKY, test_it="def test(shaky): assert shaky.url")
    (package := pytester.mkdir("shaky-1.dist-info")).joinpath("METADATA").write_text("Name: shaky")
    (package / "entry_points.txt").write_text("[rig.servers.recipes]\nshaky = shaky\n")
    result = pytester.runpytest_subprocess("--require-live")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["shaky: Redis * (process, as its container failed: wrong kernel)"])


def test_mongo_overrides_the_images_setting_that_new_kernels_refuse(engine, mongo):
    environment = container_at(engine, mongo.port).exec_run("cat /proc/1/environ").output
    assert b"GLIBC_TUNABLES=glibc.pthread.rseq=1" in environment.split(b"\0")
