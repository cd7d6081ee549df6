"""Time to the first FAIL on subtly wrong pipelines: aimed faults beside random SIGKILLs.

Both get the same input, supervisor, reader and judge, and are timed from the pipeline's first start
to the end of the run. Every flaw here is one that a SIGKILL can expose. The random killer strikes
within one batch interval of the first output after each restart, which is as often as it can while
the pipeline still makes progress. A run that finds nothing by the cap counts as the cap, so a ratio
that rests on such runs is a lower bound.
"""

import os
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

from rig.qualify.options import Options
from rig.qualify.session import Session, prepare

from rig.qualify import phases
from rig.servers import Pool
from tests.qualify.support import example, pipeline

CAP_SECONDS = 60
SEEDS = (1, 2, 3)
BATCH_SECONDS = 0.1
SUBJECTS = {
    "offsets-last": ("postgres", "copy"),
    "offsets-first": ("postgres", "copy"),
    "two-transactions": ("postgres", "copy"),
    "state-in-a-file": ("postgres", "running-total"),
    "offsets-outside-multi": ("redis", "copy"),
    "offsets-outside-transaction": ("kafka", "copy"),
}


class RandomKills(Session):
    kills = 0

    def disturb(self, trial):
        chance, deadline = random.Random(trial.options.seed), time.monotonic() + CAP_SECONDS
        [instance] = trial.supervisor.instances
        trial.flowing = True
        phases.start(trial)
        while not trial.broken and time.monotonic() < deadline:
            time.sleep(chance.uniform(0, BATCH_SECONDS))
            instance.launch.kill()
            self.kills += 1
            trial.look()
            before = trial.watch.advances
            trial.insist(lambda: instance.up and trial.watch.advances > before)  # noqa: B023
            phases.await_stragglers(trial)


def measure(task):
    name, seed, aimed, directory, owner = task
    store, workload = SUBJECTS[name]
    command = example("wrong") if name == "offsets-last" else pipeline("flawed", name)
    pool = Pool(directory=directory, owner_pid=owner)
    with tempfile.TemporaryDirectory() as folder:
        limits = {"budget": CAP_SECONDS, "settle": 1, "seed": seed, "folder": Path(folder, "run")}
        options = Options(command=command, workload=workload, to=store, **limits)
        session = (Session if aimed else RandomKills)(options, *prepare(options, pool), pool, None)
        result = session.run().result
    if result.problems:
        raise RuntimeError(str(result))
    started = next(phase.at for phase in result.phases if phase.name == "starting the pipeline")
    return {
        "found": bool(result.forbidden),
        "seconds": round(result.duration - started, 1) if result.forbidden else CAP_SECONDS,
        "faults": len(result.faults) if aimed else session.kills,
    }


def run():
    with Pool() as pool, ProcessPoolExecutor(2, get_context("spawn")) as workers:
        for store in {"kafka", *(store for store, _ in SUBJECTS.values())}:
            pool.server(store)
        cases = [(name, *rest) for *rest, name in product(SEEDS, (True, False), SUBJECTS)]
        tasks = [(*case, pool.directory, os.getpid()) for case in cases]
        runs = {}
        for case, measured in zip(cases, workers.map(measure, tasks), strict=True):
            print(*case, measured, file=sys.stderr, flush=True)
            runs[case] = measured
    for label, names in [*((name, [name]) for name in SUBJECTS), ("all", SUBJECTS)]:
        sides = {
            side: [runs[name, seed, side == "aimed"] for name, seed in product(names, SEEDS)]
            for side in ("aimed", "random")
        }
        figures = {"cap_seconds": CAP_SECONDS}
        for side, measured in sides.items():
            figures[f"{side}_median_seconds"] = statistics.median(m["seconds"] for m in measured)
            figures[f"{side}_never_found"] = sum(not m["found"] for m in measured)
            figures[f"{side}_faults"] = sum(m["faults"] for m in measured)
        ratio = figures["random_median_seconds"] / figures["aimed_median_seconds"]
        yield {"name": f"exposure: {label}", "ratio": ratio, **figures}
