"""A whole qualification as one call."""

import os
import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from rig.adapters._output import output_class
from rig.oracle import BadInput
from rig.qualify.explore.lanes import Lanes
from rig.qualify.explore.run import Run
from rig.qualify.explore.sitemap import Layout, SiteMap
from rig.qualify.pipeline.stage import can_see_reads, input_classes
from rig.qualify.qualification import Qualification
from rig.qualify.record.folder import Listener, RunFolder
from rig.qualify.record.result import Result, Setup
from rig.qualify.spec import checks
from rig.qualify.spec.file_job import FileJob
from rig.qualify.spec.job import Job, WorkloadJob
from rig.qualify.spec.loading import find_workload
from rig.qualify.spec.servers import kafka_resources, own_servers, pool_for
from rig.qualify.spec.spec import Spec
from rig.qualify.spec.toml_file import spec_of
from rig.qualify.trial.orders import Limits
from rig.servers import Pool
from rig.servers.keeper import HOSTS
from rig.servers.recipe import recipe_for
from rig.servers.scratch import watched_scratch


def qualify(
    command: str | Sequence[Any],
    *,
    file: str | os.PathLike[str] | None = None,
    pool: Pool | None = None,
    listener: Listener | None = None,
    **options: Any,
) -> Result:
    """Run `rig qualify`, whose options are the keywords, and return the result.

    `command` is a list of words, or the name of a pipeline in rig.toml or in `file`. The servers
    come from `pool`, or are started for this call. Raises BadInput for a misuse, Unavailable if a
    server is not installed, and OSError if the run's folder cannot be written.
    """
    return qualify_spec(spec_of(command, file, options), pool, listener)


def qualify_spec(spec: Spec, pool: Pool | None = None, listener: Listener | None = None) -> Result:
    with nullcontext(pool) if pool else Pool(spec.servers) as given:
        servers = pool_for(spec, given)
        with prepared(spec, servers) as job, open_run(spec, job, servers, listener) as run:
            return run.conduct(Qualification(spec, job, run).work)


@contextmanager
def open_run(spec: Spec, job: Job, pool: Pool, listener: Listener | None = None) -> Iterator[Run]:
    path = Path(spec.folder) if spec.folder else None
    folder = RunFolder.create(path, _setup(spec, job, pool), listener)
    with Lanes(_modules(spec)) as lanes:
        limits = Limits(spec.deadline, stalls_are_known=spec.allows_stalls)
        yield Run(folder, pool, lanes, SiteMap(_layout(spec, job, pool)), limits, spec.lanes)


@contextmanager
def prepared(spec: Spec, pool: Pool) -> Iterator[Job]:
    """Raise BadInput for whatever can be found wrong before a server is started."""
    own_servers(spec, pool)
    try:
        kinds = input_classes(spec)
        for source, kind in zip(spec.sources, kinds, strict=True):
            checks.check_input(spec, source, kind)
        for target in spec.targets:
            checks.check_output(spec, target, output_class(spec.resources[target.resource]))
    except LookupError as error:
        raise BadInput(str(error)) from error
    checks.check_commands(spec)
    with ExitStack() as cleanup:
        job: Job
        if spec.workload is None:
            job = FileJob(spec, kinds, cleanup.enter_context(watched_scratch("input")))
        else:
            job = WorkloadJob(find_workload(spec.workload, spec.directory), spec)
        checks.check_job(spec, job, kinds)
        yield job


def _setup(spec: Spec, job: Job, pool: Pool) -> Setup:
    commands = (shlex.join(map(pool.redact, words)) for words in spec.processes.values())
    outputs = job.judged(spec.targets)
    first = asdict(outputs[0])
    return Setup(
        subject=" & ".join(commands),
        workload=job.name,
        store="+".join(dict.fromkeys(target.resource for target in spec.targets)),
        **{name: first[name] for name in ("claim", "key", "ignore", "revises", "keyed")},
        seed=spec.seed,
        started=time.time(),
        budget=spec.budget,
        feed=job.feed,
        sums=list(job.sums),
        input_rows=job.size,
        narrowed_by=spec.narrowed_by,
        require=list(spec.require),
        allow=["stall"] * spec.allows_stalls,
        must_resume=spec.must_resume and any(kind.has_position for kind in input_classes(spec)),
        shard=spec.shard_numbers,
        outputs=outputs,
        known=list(spec.known),
        pipeline=spec.origin.name if spec.origin else "",
    )


def _layout(spec: Spec, job: Job, pool: Pool) -> Layout:
    own, kinds, servers = own_servers(spec, pool), input_classes(spec), {}
    for name, store in spec.resources.items():
        if name in own or (way := pool.choose(store)) in HOSTS:
            servers[name] = ""
        elif way == "url":
            servers[name] = f"the {name} server is yours"
        elif recipe_for(store).can_crash:
            servers[name] = f"{name} has no server"
    return Layout(
        {target.resource for target in spec.targets},
        spec.instances,
        servers,
        has_idle_partition=bool(job.idle_stretch) and any(kind.has_offsets for kind in kinds),
        has_partitions=any(kind.has_offsets for kind in kinds),
        has_keyed_log=any(
            kind.has_offsets and feeding.partitions > 1
            for kind, feeding in zip(kinds, job.feedings, strict=True)
        ),
        shows_reads=any(can_see_reads(spec, source) for source in spec.sources),
        has_input_table=any(kind.has_rows for kind in kinds),
        commands=list(filter(None, spec.processes)),
        kafkas=kafka_resources(spec),
        brokers=spec.brokers,
    )


def _modules(spec: Spec) -> list[str]:
    """What every trial will import."""
    adapter = ("adapters.{}.input", "adapters.{}.output", "adapters.{}.head_start")
    parts = (*adapter, "faults.wire.dialects.{}")
    of_stores = [f"rig.{part.format(store)}" for store in spec.resources.values() for part in parts]
    return ["rig.qualify.pipeline.conductor", "rig.oracle.classify", *of_stores]
