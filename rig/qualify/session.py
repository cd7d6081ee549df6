"""One run, from its options to the verdict on its folder."""

import importlib.metadata
import platform
import shlex
import shutil
import time
import traceback
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from rig.adapters._output import Shape, output_class
from rig.oracle import WORKLOADS, BadInput
from rig.oracle.equality import Reading
from rig.qualify import baseline, phases
from rig.qualify.file_job import FileJob
from rig.qualify.folder import Listener, RunFolder
from rig.qualify.job import Job, WorkloadJob, find_workload
from rig.qualify.judge import as_earlier_job, judge
from rig.qualify.options import Options
from rig.qualify.plan import COLD
from rig.qualify.result import Ending, Problem, Result, Setup, Verdict, Versions
from rig.qualify.schedule import Schedule
from rig.qualify.traffic import Traffic
from rig.qualify.trial import Context, Stop, Trial
from rig.servers import Pool, ServerError


class Outcome(NamedTuple):
    result: Result
    suspects: list[str]
    """The faults that fired in the trial that was judged last."""
    seen_early: bool
    """Whether the defect showed before the input was closed."""


def prepare(options: Options, pool: Pool) -> tuple[Job, Shape]:
    """Raise BadInput for whatever can be found wrong before a server is started."""
    try:
        for store in {"kafka", options.to}:
            pool.choose(store)
        has_table = output_class(options.to).has_table
    except LookupError as error:
        raise BadInput(str(error)) from error
    if "{" not in options.command[0] and not shutil.which(options.command[0]):
        raise BadInput(f"Cannot run {options.command[0]!r}: it is not an executable file.")
    if options.table and not has_table:
        raise BadInput(f"--table is for a store with tables, which {options.to} is not.")
    job: Job
    if options.input is not None:
        job = FileJob(options.input, options.key, options.partition_by)
    else:
        job = WorkloadJob(find_workload(options.workload or ""), options.seed)
    if both := {name.casefold() for name in job.key} & {n.casefold() for n in options.ignore}:
        raise BadInput(f"{both.pop()!r} is a key column, so it cannot be ignored.")
    absent = [name for name in job.key if name not in job.columns]
    if absent and has_table and not options.table:
        raise BadInput(
            f"{job.name} has no column {absent[0]!r}; it has {', '.join(job.columns)[:500]}. "
            "If the output has other columns than the input, define them with --table."
        )
    columns = {**job.columns, **{n: str for n in options.ignore if n not in job.columns}}
    keyed = options.keyed or job.updates or options.claim == "effectively-once"
    job.revises |= keyed and isinstance(job, FileJob)
    return job, Shape(columns, job.key, keyed, options.table)


def _describe(error: BaseException) -> str:
    """Cleaning up on a dead server fails too, with an error that says less than the first."""
    chain = [error]
    while earlier := chain[-1].__context__:
        chain.append(earlier)
    for kind in (ServerError, OSError):
        if found := [link for link in chain if isinstance(link, kind)]:
            return str(found[-1])
    return f"{type(error).__name__}: {error}"


class Session:
    def __init__(
        self, options: Options, job: Job, shape: Shape, pool: Pool, listener: Listener | None
    ) -> None:
        setup = Setup(
            subject=pool.redact(shlex.join(options.command)),
            workload=job.name,
            store=options.to,
            claim=options.claim,
            seed=options.seed,
            started=time.time(),
            key=list(job.key),
            budget=options.seconds,
            feed=job.feed,
            ignore=list(options.ignore),
            sums=list(job.sums),
            revises=job.revises,
            keyed=shape.keyed,
        )
        path = Path(options.folder) if options.folder else None
        self.folder = RunFolder.create(path, setup, listener)
        self._context = Context(
            options, job, shape, pool, self.folder, Reading(job.key, options.ignore)
        )
        self._traffic = Traffic(options.to)
        self._schedule = Schedule(self._context, self._traffic)
        self._seen_early = False

    def run(self) -> Outcome:
        """After Ctrl-C too, the folder is left whole. It is then for the caller to judge."""
        why = "the run was cut short"
        try:
            why = self._conduct()
        except Stop as stop:
            self._problem(stop.verdict, str(stop), stop.hint)
        except KeyboardInterrupt:
            self._problem(Verdict.INCONCLUSIVE, "The run was interrupted.")
            raise
        except BadInput as error:
            raise BadInput(self._context.pool.redact(str(error))) from None
        except Exception as error:
            self._problem(Verdict.INCONCLUSIVE, f"The rig had trouble: {_describe(error)}")
            trace = self._context.pool.redact(traceback.format_exc())
            (self.folder.logs / "trouble.txt").write_text(trace)
        finally:
            self._schedule.close(why)
        return Outcome(judge(self.folder.path), self._schedule.in_trial, self._seen_early)

    def _conduct(self) -> str:
        """Return why whatever is left of the plan was not run."""
        job, schedule = self._context.job, self._schedule
        self._start_servers()
        if isinstance(job, FileJob):
            if job.answer:
                self.folder.save_rows(self.folder.expected, job.answer)
            else:
                baseline.establish(self._context, job, self._traffic)
        if job.size or self._context.options.replay is not None:
            schedule.draw()
        while True:
            complete = self._trial()
            if not schedule.upcoming() and not self._seen_early:
                return "the budget was spent"
            if (so_far := judge(self.folder.path)).verdict is Verdict.FAIL:
                return "the run ended at its first defect"
            if self._seen_early or not complete:
                text = "The output was wrong or lacked rows in mid-run, and right in the end."
                raise Stop(Verdict.INCONCLUSIVE, text, "If rows can be that late, raise --settle.")
            self.folder.record(as_earlier_job(so_far))
            self.folder.observed.unlink()
            self.folder.record(Ending(self.folder.now(), 0, complete=False))

    def _start_servers(self) -> None:
        pool, stores = self._context.pool, {"kafka", self._context.options.to}
        self.folder.phase("starting the servers")
        for store in stores:
            pool.start(store)
        versions = {store: str(pool.server(store)) for store in sorted(stores)}
        versions["stream-rig"] = importlib.metadata.version("stream-rig")
        self.folder.record(Versions({**versions, "python": platform.python_version()}))

    def _trial(self) -> bool:
        """Return whether its output was read to the end."""
        with ExitStack() as on:
            trial = Trial(self._context, on)
            complete = False
            try:
                self.disturb(trial)
                self._seen_early = trial.broken
                complete = phases.finish(trial)
            finally:
                trial.supervisor.kill_all()
                trial.feeder.stop()
                self._save(trial, complete)
        return complete

    def disturb(self, trial: Trial) -> None:
        """All that a trial does before its input is closed."""
        job, schedule = self._context.job, self._schedule
        trial.burst()
        trial.abort_input()
        step = schedule.upcoming()
        if job.size:
            if not step or step.kind not in COLD:
                phases.start(trial, writing=False)
            trial.flowing = True
        else:
            trial.flowing = True
            if not step or step.kind not in COLD:
                phases.start(trial)
                phases.learn(trial, self._traffic, patient=not schedule.drawn)
                if trial.broken:
                    return
                phases.check_route(trial)
        if not schedule.drawn:
            schedule.draw()
        schedule.run(trial)
        if not trial.broken:
            # The log now ends in an aborted transaction, where no closing events follow.
            trial.flowing, trial.feeder.rate = False, 0
            trial.abort_input()

    def _save(self, trial: Trial, complete: bool) -> None:
        job, fed, folder = trial.job, trial.feeder.count, self.folder
        if isinstance(job, WorkloadJob) and job.workload is not WORKLOADS.get(job.name):
            folder.save_rows(folder.expected, job.expected(fed, closed=True))
        folder.save_rows(folder.observed, trial.watch.lines)
        trial.sample()
        trial.stage.save_requests(folder.logs / "requests.txt", folder.setup.started)
        folder.record(Ending(folder.now(), job.size or fed, complete, job.may_lack(fed)))

    def _problem(self, verdict: Verdict, text: str, hint: str = "") -> None:
        redact = self._context.pool.redact
        self.folder.record(Problem(self.folder.now(), verdict, redact(text), redact(hint)))
