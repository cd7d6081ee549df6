"""What is particular to containers. `test_live.py` covers the rest, with `--servers container`."""

import runpy
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from rig.servers import Pool, ServerError, Unavailable
from rig.servers.container import ContainerHost, connect_engine
from rig.servers.image import built_image
from rig.servers.recipe import recipe_for, server_names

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
