"""Each kind of input and output, and the faults at a log, on a small file and on a large one.

Each is a whole `rig qualify --input` with one fault, through the command and through the fixture,
from cold servers. There is no peer. The ratio is the command's time over the fixture's, and ONLY
is a pattern that picks cases by their names.
"""

import json
import os
import re
import shlex
import subprocess
import tempfile
import tomllib
from pathlib import Path

from benchmarks._process import copy_to, timed
from tests.qualify.support import ROOT, pipeline

SIZES = (200, 5_000)
FAULTS = [
    "start~empty-partition",
    "start~compacted-input",
    "retention",
    "neighbour:kafka",
    "evict:postgres.COMMIT",
]
TEST = """
import json, os

def test_it(qualify):
    assert qualify(**json.loads(os.environ["OPTIONS"])).passed
"""


def _command(text):
    _, script, *arguments = shlex.split(text)
    return pipeline(Path(script).stem, *arguments)


def _cases():
    """The right pipeline of the tests for each end, but for one whose input is no store."""
    pipelines = tomllib.loads((ROOT / "tests/qualify/pipelines/rig.toml").read_text())
    for name, own in pipelines.items():
        if "from" in own and not own.get("batch"):
            options = {"from_": own["from"], "to": own.get("to", "files"), "replay": "kill"}
            if "setup" in own:
                options["setup"] = shlex.join(_command(own["setup"]))
            yield name, _command(own["command"]), options
    for fault in FAULTS:
        yield fault, pipeline("untidy", "none", "postgres"), {"to": "postgres", "replay": fault}


def _through_the_command(command, options, folder):
    flags = [f"--{name.strip('_').replace('_', '-')}={value}" for name, value in options.items()]
    arguments = ["-m", "rig", "qualify", *flags, "--", *command]
    return timed(arguments, cwd=folder, stderr=subprocess.DEVNULL)[0]


def _through_the_fixture(command, options, folder):
    (folder / "test_it.py").write_text(TEST)
    environment = os.environ | {"OPTIONS": json.dumps({"command": command, **options})}
    return timed(["-m", "pytest", "--require-live", "test_it.py"], cwd=folder, env=environment)[0]


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        columns = "id, 'account-' || hash(id) % 50 AS account, id % 997 AS amount, id AS ts"
        for size in SIZES:
            copy_to(folder / f"{size}.jsonl", f"SELECT {columns} FROM range({size}) t(id)")
        for name, command, own in _cases():
            for size in SIZES if re.search(os.environ.get("ONLY", ""), name) else ():
                file = {"input": f"{size}.jsonl", "key": "id", "partition_by": "account"}
                options = {**own, **file, "settle": 1}
                by_command = _through_the_command(command, options, folder)
                by_fixture = _through_the_fixture(command, options, folder)
                yield {
                    "name": f"ends: {name}, {size:,} rows",
                    "ratio": by_command / by_fixture,
                    "command_seconds": by_command,
                    "fixture_seconds": by_fixture,
                }
