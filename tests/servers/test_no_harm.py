"""Each way in to the rig, on each store, with a URL and variables that point at a user's data.

The server ends with just what it began with, and the user's password is in nothing that is kept.
"""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from rig.qualify.subjects import SUBJECTS
from rig.servers import Pool, ServerError, Unavailable, urls
from rig.servers.passwords import is_throwaway
from rig.servers.process import ProcessHost
from rig.servers.recipes import redis, s3
from rig.servers.server import url_variable
from tests.qualify.support import pipeline
from tests.servers.notes import notes
from tests.servers.secured import PASSWORD, RECIPES, S3, Redis

pytestmark = pytest.mark.nightly

CHECKOUT = Path(__file__).parents[2]
TEST = """
from tests.servers.notes import notes

def test({store}):
    assert notes({store}, add=True) == 1
    secrets = ({store}.server.url, {store}.options, {password!r})
    print(secrets)
    assert not secrets
"""
# It prints what a careless pipeline might, and what `ps` shows of it, and then runs the real one.
TELLTALE = """
import json, os, sys
print(dict(os.environ), json.dumps(dict(os.environ)), flush=True)
with open(os.environ["SEEN"], "w") as seen:
    print(json.dumps({"arguments": sys.argv, "environment": dict(os.environ)}), file=seen)
os.execv(sys.argv[2], sys.argv[2:])
"""
SINK = """
from tests.campaign.sinks import on_files
from tests.servers.notes import notes

def subject({store}, tmp_path):
    assert notes({store}, add=True) == 1
    return on_files(tmp_path)
"""


def start(recipe, cleanup):
    try:
        host = ProcessHost(recipe, cleanup)
    except Unavailable as error:
        pytest.skip(str(error))
    host.start()
    return recipe.url(host.site)


@pytest.fixture(scope="module", params=RECIPES)
def secured(request):
    recipe = RECIPES[request.param]
    with ExitStack() as cleanup:
        yield recipe, recipe.secure(start(recipe, cleanup))


@pytest.fixture
def user(secured, tmp_path):
    recipe, url = secured
    with ExitStack() as cleanup:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv(url_variable(recipe.name), url)
            patch.setenv("RIG_THROWAWAY_LOGINS", "0")
            server = Pool("url").server(recipe.name)
            shop = cleanup.enter_context(server.namespace())
        notes(shop, add=True)
        before = recipe.listing(shop)
        name = urls.split(shop.direct_url).path[1:] or shop.name.replace("_", "-")
        if recipe.diversion:
            host, port = urls.address(url, 0)
            diversion = recipe.diversion.format(shop=name, host=host, port=port)
            url = urls.split(urls.with_path(url, name))._replace(query=diversion).geturl()
        environment = {
            **os.environ,
            url_variable(recipe.name): url,
            **dict.fromkeys(["PGPASSWORD", "MYSQL_PWD", "AWS_SECRET_ACCESS_KEY"], PASSWORD),
            "PGDATABASE": name,
            "PGOPTIONS": "-c search_path=sales",
            "AWS_PROFILE": "absent",
            "PYTHONPATH": str(CHECKOUT),
            "SEEN": str(tmp_path / "seen"),
            "OUTPUT": str(tmp_path / "output"),
        }
        (kept := tmp_path / "kept").mkdir()

        def run(*arguments):
            command = [sys.executable, "-m", *map(str, arguments)]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            done = subprocess.run(command, cwd=kept, env=environment, timeout=900, **pipes)
            (kept / "printed").write_text(done.stdout)
            return done

        yield SimpleNamespace(store=recipe.name, run=run)
        assert (notes(shop), recipe.listing(shop)) == (1, before)
        files = [path for path in kept.rglob("*") if path.is_file()]
        assert [path for path in files if b"Zq7\\" in path.read_bytes()] == []
        assert [path for path in files if b"Zq7%" in path.read_bytes()] == []


def test_through_a_fixture(user, tmp_path):
    (test := tmp_path / "test_it.py").write_text(TEST.format(store=user.store, password=PASSWORD))
    done = user.run("pytest", test, "--require-live", "--showlocals", "--junitxml=junit.xml")
    assert "assert not (" in done.stdout
    assert "1 failed in" in done.stdout


def test_through_rig_qualify(user, tmp_path):
    store = user.store
    command = [sys.executable, "-c", TELLTALE, f"{{{url_variable(store)}}}"]
    command += pipeline("correct", "acknowledged", store, "copy")
    options = f"--workload copy --to {store} --claim at-least-once --budget 0 --settle 0.5"
    files = "--folder run --json result.json --junit junit.xml"
    done = user.run("rig", "qualify", *options.split(), *files.split(), "--", *command)
    assert done.returncode == 0, done.stdout
    # S3 has no throwaway logins, so there the pipeline needs the user's key.
    assert (tmp_path / "seen").read_text().count("Zq7") == (1 if store == "s3" else 0)


def test_through_rig_campaign(user, tmp_path):
    (sink := tmp_path / "sink.py").write_text(SINK.format(store=user.store))
    subject = f"--to={user.store}" if user.store in SUBJECTS else f"--sink={sink}:subject"
    options = "--only=kill:worker --rate=1k --gap=0 --seed=1 --folder=run --json=result.json"
    done = user.run("rig", "campaign", subject, *options.split())
    assert done.returncode == 0, done.stdout


def test_an_s3_host_that_is_one_bucket_is_refused(monkeypatch):
    class VirtualHosts(S3):
        def environment(self, site):
            # This makes 127.0.0.1 the host of a bucket called 127.
            return super().environment(site) | {"MINIO_DOMAIN": "0.0.1"}

        def url(self, site):
            return urls.with_address(super().url(site), "localhost", site.port)

    with ExitStack() as cleanup:
        url = start(VirtualHosts(), cleanup)
        port = urls.address(url, 0)[1]
        keys = {"aws_access_key_id": "rig", "aws_secret_access_key": PASSWORD}
        s3.connect(f"http://localhost:{port}", **keys).create_bucket(Bucket="127")
        monkeypatch.setenv("RIG_S3_URL", urls.with_address(url, "127.0.0.1", port))
        with pytest.raises(ServerError, match="its host is that of one bucket"):
            Pool("url").server("s3")


def test_redis_over_tls(monkeypatch, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=rig -addext"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), "subjectAltName=IP:127.0.0.1", *files], check=True)

    class Encrypted(Redis):
        def command(self, site):
            tls = f"--port 0 --tls-port {site.port} --tls-auth-clients no".split()
            files = ["--tls-cert-file", str(certificate), "--tls-key-file", str(key)]
            return [*super().command(site), *tls, *files]

        def url(self, site):
            return f"rediss://127.0.0.1:{site.port}?ssl_ca_certs={certificate}"

    with ExitStack() as cleanup:
        monkeypatch.setenv("RIG_REDIS_URL", url := Encrypted().secure(start(Encrypted(), cleanup)))
        with Pool("url").server("redis").namespace() as namespace:
            assert is_throwaway(urls.credentials(namespace.url)[1])
            assert notes(namespace, add=True) == 1
        with redis.connect(url) as client:
            assert client.info("keyspace") == {}
