"""How pools share servers, and how they keep apart."""

import pickle
import subprocess
import sys

import pytest

from rig.servers import Pool, urls
from rig.servers.pool import warm_dir

JOINER = """
import pickle, sys
from rig.servers import Pool

address, text = pickle.load(sys.stdin.buffer)
with Pool.join(address) as pool:
    print(pool.redact(text))
    print(pool.server("postgres").url)
"""


@pytest.fixture
def shared_pool(request):
    return request.config.pluginmanager.getplugin("rig-servers").pool


def test_another_process_joins_redacts_and_leaves_the_servers_running(postgres, shared_pool):
    server = postgres.server
    _, password = urls.credentials(postgres.url)
    given = pickle.dumps((shared_pool.address, f"password={password}"))
    printed = subprocess.check_output([sys.executable, "-c", JOINER], input=given)
    assert printed.decode().splitlines() == ["password=***", server.url]
    assert server.recipe.probe(server.url)[0] == "PostgreSQL"


def test_a_cold_pool_disrupts_its_own_server_while_the_warm_one_is_in_use(
    redis, tmp_path, monkeypatch
):
    if not redis.server.controllable:
        pytest.skip("needs servers that the rig starts")
    way = redis.server.way
    monkeypatch.setenv("RIG_WARM_DIR", str(tmp_path / "warm"))
    with Pool(way, warm_dir()) as kept:
        warm = kept.server("redis")
        with Pool(way) as usual, usual.server("redis").namespace(), Pool(way, warm=False) as cold:
            assert usual.server("redis").url == warm.url
            # On a shared gate, this would wait for ever for the namespace above.
            with cold.server("redis").namespace() as private:
                private.server.kill()
                assert private.server.url != warm.url
                assert warm.recipe.probe(warm.url)
