"""Proven faults a minute, and the time to the demo's FAIL, beside the first release.

Each figure is for the whole command, from cold servers. The first release is taken from this
checkout's history. A fault that only leads in to another is counted too, since it is as real and is
recovered from; `ratio_without_lead_ins` leaves those out.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.qualify.support import ROOT, example
from tests.subjects.environments import java_for

FIRST_RELEASE = "3aec255"
COPY = ["--workload", "copy", "--to", "postgres"]
STREAMS = ["--workload", "running-total", "--to", "kafka", "--budget", "90s"]


def qualify(code, options, command, verdict):
    """Return the seconds that it took, and the faults that it proved."""
    with tempfile.TemporaryDirectory() as folder:
        files = ["--folder", "run", "--json", "result.json"]
        environment = {**os.environ, "PYTHONPATH": str(code), "RIG_WARM_DIR": f"{folder}/none"}
        began = time.monotonic()
        done = subprocess.run(
            [sys.executable, "-m", "rig", "qualify", *options, *files, "--", *command],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
        )
        seconds = time.monotonic() - began
        result = json.loads(Path(folder, "result.json").read_text())
    if result["verdict"] != verdict:
        raise RuntimeError(done.stdout)
    return seconds, [fault for fault in result["faults"] if fault["fired"] and fault["at_risk"]]


def faults_a_minute(name, released, options, command):
    (then, old), (now, new) = (qualify(code, options, command, "PASS") for code in (released, ROOT))
    aimed = [fault for fault in new if not fault["leads"]]
    return {
        "name": f"faults: {name}",
        "ratio": len(new) / now / (len(old) / then),
        "ratio_without_lead_ins": round(len(aimed) / now / (len(old) / then), 2),
        "faults": len(new),
        "seconds": round(now, 1),
        "released_faults": len(old),
        "released_seconds": round(then, 1),
    }


def demo(released):
    sides = (released, ROOT)
    rounds = [
        [qualify(code, COPY, example("wrong"), "FAIL")[0] for code in sides] for _ in range(3)
    ]
    then, now = (round(statistics.median(side), 1) for side in zip(*rounds, strict=True))
    return {
        "name": "faults: the demo",
        "ratio": then / now,
        "seconds": now,
        "released_seconds": then,
    }


def run():
    with tempfile.TemporaryDirectory() as released:
        archive = subprocess.check_output(["git", "archive", FIRST_RELEASE, "rig"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", released], input=archive, check=True)
        for code in (released, ROOT):  # Each fills the caches that it uses.
            qualify(code, COPY, example("wrong"), "FAIL")
        yield demo(released)
        yield faults_a_minute("right.py", released, COPY, example("right"))
        streams = [*java_for("kafka-streams"), "exactly_once_v2"]
        yield faults_a_minute("Kafka Streams", released, STREAMS, streams)
