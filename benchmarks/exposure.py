"""Time to the first FAIL on subtly wrong pipelines: aimed faults beside random SIGKILLs.

Both get the same input, supervisor, reader and judge, and are timed from the start of the first
trial to the end of the run. SIGKILLs can expose every flaw here. The random killer strikes
within one batch interval of the first output after each restart, which is as often as it can while
the pipeline still makes progress. A run that finds nothing by the cap counts as the cap, so a ratio
that rests on such runs is a lower bound.
"""

import json
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from rig.faults import Fault
from rig.qualify.api import open_run, prepared, qualify
from rig.qualify.catalogue.processes import Kill
from rig.qualify.explore.load import cores
from rig.qualify.explore.scripts import Script
from rig.qualify.pipeline.subject import Pipeline
from rig.qualify.spec.job import Job
from rig.qualify.spec.spec import Spec
from rig.qualify.trial.loop import Trial
from rig.qualify.trial.orders import FixedOrders
from rig.servers import Pool
from tests.qualify.support import example, pipeline

CAP_SECONDS = 60
SEEDS = (1, 2, 3)
BATCH_SECONDS = 0.1
TOTALS = {"to": "redis", "workload": "running-total", "claim": "effectively-once"}
SUBJECTS = {
    "offsets-last": (example("wrong"), {}),
    "offsets-first": (pipeline("flawed", "offsets-first"), {}),
    "two-transactions": (pipeline("flawed", "two-transactions"), {}),
    "state-in-a-file": (pipeline("flawed", "state-in-a-file"), {"workload": "running-total"}),
    "offsets-outside-multi": (pipeline("flawed", "offsets-outside-multi"), {"to": "redis"}),
    "offsets-outside-transaction": (
        pipeline("flawed", "offsets-outside-transaction"),
        {"to": "kafka"},
    ),
    "behind-a-heartbeat": (pipeline("hidden", "behind-a-heartbeat"), {"to": "mysql"}),
    "inside-selects": (pipeline("hidden", "inside-selects"), {}),
    "third-of-a-kind": (pipeline("hidden", "third-of-a-kind"), TOTALS),
    "careless-recovery": (pipeline("hidden", "careless-recovery"), {"to": "redis"}),
    "two-renames": (pipeline("hidden", "two-renames"), TOTALS),
}


class RandomKill(Kill):
    name, subjects = "random-kill", ()

    def strike(self):
        time.sleep(self.trial.chance.uniform(0, BATCH_SECONDS))
        self.at_risk = True
        self.kill(self.choose_victim())
        return "killed at a random moment"


@dataclass
class RandomKills:
    spec: Spec
    job: Job

    def __call__(self, lane):
        def faults():
            while time.monotonic() < deadline:
                yield Fault("", RandomKill.name)

        deadline = time.monotonic() + CAP_SECONDS
        subject = Pipeline(self.spec, self.job, lane)
        Trial(subject, lane.folder, FixedOrders(faults()), lane.order.limits).run()


def kill_at_random(command, pool, **options):
    spec = Spec(command=command, **options)

    def work():
        run.share(RandomKills(spec, job))
        run.play(Script())

    with prepared(spec, pool) as job, open_run(spec, job, pool) as run:
        return run.conduct(work)


def measure(name, seed, side, pool):
    command, options = SUBJECTS[name]
    with tempfile.TemporaryDirectory() as folder:
        usual = {"workload": "copy", "to": "postgres", "settle": 1, "narrow": False}
        options = usual | options | {"seed": seed, "folder": Path(folder, "run")}
        result = (qualify if side == "aimed" else kill_at_random)(command, pool=pool, **options)
        history = Path(result.folder, "trials/1/history.jsonl").read_bytes().splitlines()
    if result.problems:
        raise RuntimeError(str(result))
    seconds = result.duration - json.loads(history[0])["at"]
    return {
        "found": bool(result.forbidden),
        "seconds": round(seconds, 1) if result.forbidden else CAP_SECONDS,
        "faults": len(result.faults),
    }


def run():
    runs = {}
    with Pool() as pool:
        for store in ("kafka", "postgres", "mysql", "redis"):
            pool.server(store)

        def record(case):
            runs[case] = measure(*case, Pool.join(pool.address))
            print(*case, runs[case], file=sys.stderr, flush=True)

        # An aimed run fills the machine by itself. A random one keeps about a core busy.
        for side, at_once in (("aimed", 1), ("random", cores())):
            with ThreadPoolExecutor(at_once) as threads:
                list(threads.map(record, product(SUBJECTS, SEEDS, [side])))
    for label, names in [*((name, [name]) for name in SUBJECTS), ("all", SUBJECTS)]:
        figures = {"cap_seconds": CAP_SECONDS}
        for side in ("aimed", "random"):
            measured = [runs[name, seed, side] for name, seed in product(names, SEEDS)]
            figures[f"{side}_median_seconds"] = statistics.median(m["seconds"] for m in measured)
            figures[f"{side}_never_found"] = sum(not m["found"] for m in measured)
            figures[f"{side}_faults"] = sum(m["faults"] for m in measured)
        ratio = figures["random_median_seconds"] / figures["aimed_median_seconds"]
        yield {"name": f"exposure: {label}", "ratio": ratio, **figures}
