"""A whole qualification as one call."""

import shlex
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from rig.adapters._output import output_class
from rig.oracle import BadInput
from rig.qualify.explore.lanes import Lanes
from rig.qualify.explore.run import Run
from rig.qualify.explore.sitemap import Layout, SiteMap
from rig.qualify.qualification import Qualification
from rig.qualify.record.folder import Listener, RunFolder
from rig.qualify.record.result import Result, Setup
from rig.qualify.spec.file_job import FileJob
from rig.qualify.spec.job import Job, WorkloadJob, find_workload
from rig.qualify.spec.spec import Spec
from rig.qualify.trial.orders import Limits
from rig.servers import Pool
from rig.servers.keeper import HOSTS


def qualify(
    command: Sequence[Any],
    *,
    pool: Pool | None = None,
    listener: Listener | None = None,
    **options: Any,
) -> Result:
    """Run `rig qualify`, whose options are the keywords, and return the result.

    The servers come from `pool`, or are started for this call. Raises BadInput for a misuse,
    Unavailable if a server is not installed, and OSError if the run's folder cannot be written.
    """
    spec = Spec(command=command, **options)
    with nullcontext(pool) if pool else Pool(spec.servers) as servers:
        job = prepare(spec, servers)
        with open_run(spec, job, servers, listener) as run:
            return run.conduct(Qualification(spec, job, run).work)


@contextmanager
def open_run(spec: Spec, job: Job, pool: Pool, listener: Listener | None = None) -> Iterator[Run]:
    path = Path(spec.folder) if spec.folder else None
    folder = RunFolder.create(path, _setup(spec, job, pool), listener)
    with Lanes(_modules(spec)) as lanes:
        limits = Limits(spec.deadline, stalls_are_known="stall" in spec.allow)
        yield Run(folder, pool, lanes, SiteMap(_layout(spec, job, pool)), limits, spec.lanes)


def prepare(spec: Spec, pool: Pool) -> Job:
    """Raise BadInput for whatever can be found wrong before a server is started."""
    try:
        for store in spec.resources.values():
            pool.choose(store)
        has_table = output_class(spec.resources[spec.to]).has_table
    except LookupError as error:
        raise BadInput(str(error)) from error
    if "{" not in spec.command[0] and not shutil.which(spec.command[0]):
        raise BadInput(f"Cannot run {spec.command[0]!r}: it is not an executable file.")
    if spec.table and not has_table:
        raise BadInput(f"--table is for a store with tables, which {spec.to} is not.")
    job: Job
    if spec.input is not None:
        job = FileJob(spec.input, spec.key, spec.partition_by)
        job.revises = job.shape(spec).keyed
    else:
        job = WorkloadJob(find_workload(spec.workload or ""), spec.seed)
    if both := {name.casefold() for name in job.key} & {n.casefold() for n in spec.ignore}:
        raise BadInput(f"{both.pop()!r} is a key column, so it cannot be ignored.")
    absent = [name for name in job.key if name not in job.columns]
    if absent and has_table and not spec.table:
        raise BadInput(
            f"{job.name} has no column {absent[0]!r}; it has {', '.join(job.columns)[:500]}. "
            "If the output has other columns than the input, define them with --table."
        )
    return job


def _setup(spec: Spec, job: Job, pool: Pool) -> Setup:
    return Setup(
        subject=shlex.join(map(pool.redact, spec.command)),
        workload=job.name,
        store=spec.to,
        claim=spec.claim,
        seed=spec.seed,
        started=time.time(),
        key=list(job.key),
        budget=spec.budget,
        feed=job.feed,
        ignore=list(spec.ignore),
        sums=list(job.sums),
        revises=job.revises,
        keyed=job.shape(spec).keyed,
        input_rows=job.size,
        narrowed_by=spec.narrowed_by,
        require=list(spec.require),
        allow=list(spec.allow),
        must_resume=spec.must_resume,
        shard=spec.shard_numbers,
    )


def _layout(spec: Spec, job: Job, pool: Pool) -> Layout:
    reasons = {"url": "the {} server is yours", "library": "{} has no server"}
    servers = {
        name: "" if (way := pool.choose(store)) in HOSTS else reasons[way].format(name)
        for name, store in spec.resources.items()
    }
    return Layout(spec.to, spec.instances, servers, bool(job.idle_stretch))


def _modules(spec: Spec) -> list[str]:
    """What every trial will import."""
    parts = ("adapters.{}.input", "adapters.{}.output", "faults.wire.dialects.{}")
    of_stores = [f"rig.{part.format(store)}" for store in spec.resources.values() for part in parts]
    return ["rig.qualify.pipeline.conductor", "rig.oracle.classify", *of_stores]
