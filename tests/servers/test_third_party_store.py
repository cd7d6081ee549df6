"""The SQLite example, installed beside the rig as anyone's package would be."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "sqlite"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python with the example installed, in a directory that holds only its tests."""
    home = tmp_path_factory.mktemp("third party")
    uv = pytest.importorskip("uv").find_uv_bin()
    install = [uv, "pip", "install", "--python", sys.executable, "--no-deps"]
    subprocess.run([*install, "--target", home / "site", EXAMPLE], check=True)
    shutil.copytree(EXAMPLE / "tests", home / "tests")

    def run(*arguments, **variables):
        environment = os.environ | {"PYTHONPATH": str(home / "site")} | variables
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)

    return run


@pytest.mark.nightly
def test_its_connectors_pass_the_suites(python):
    result = python("-m", "pytest", "tests", "--require-live")
    assert result.returncode == 0, result.stdout
    lines = pytest.LineMatcher(result.stdout.splitlines())
    lines.fnmatch_lines(["sqlite *PASS *", "sqlite-upsert *PASS *", "sqlite: SQLite 3.* (library)"])


def test_it_is_a_store_with_no_server(python):
    assert "sqlite     available: as a library" in python("-m", "rig", "doctor").stdout
    refusal = python("-m", "rig", "servers", "up", "sqlite")
    assert refusal.returncode == 2
    assert "sqlite has no server" in refusal.stderr


@pytest.mark.parametrize(
    ("guard", "verdict"), [(" if is_new(message)", "PASS"), ("", "FAIL")], ids=["right", "wrong"]
)
def test_a_pipeline_that_writes_to_it_is_judged(python, kafka, tmp_path, guard, verdict):
    pipeline, report = tmp_path / "pipeline.py", tmp_path / "report.json"
    pipeline.write_text((EXAMPLE / "pipeline.py").read_text().replace(" if is_new(message)", guard))
    result = python(
        *("-m", "rig", "qualify", "--workload=copy", "--to=sqlite", "--claim=exactly-once"),
        *("--replay=kill-before:kafka.OffsetCommit", "--no-narrow", "--settle=1s"),
        *(f"--json={report}", f"--folder={tmp_path}/run", "--", sys.executable, pipeline),
        RIG_KAFKA_URL=kafka.server.url,
    )
    assert json.loads(report.read_text())["verdict"] == verdict, result.stdout + result.stderr
    assert "faults aimed at sqlite" in report.read_text()


def test_it_can_be_an_input(python, tmp_path):
    mover = """
import os, sqlite3, time
database = sqlite3.connect(os.environ["RIG_SQLITE_URL"], timeout=30, isolation_level="IMMEDIATE")
while True:
    with database:
        database.execute("INSERT INTO output SELECT * FROM input")
        database.execute("DELETE FROM input")
    time.sleep(0.05)
"""
    result = python(
        *("-m", "rig", "qualify", "--workload=copy", "--from=sqlite", "--to=sqlite"),
        *("--replay=kill", "--settle=0.5s", f"--folder={tmp_path}/run"),
        *("--", sys.executable, "-c", mover),
    )
    assert result.returncode == 0, result.stdout + result.stderr
