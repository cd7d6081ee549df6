"""A user's pipeline as the subject of one trial."""

import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from rig.oracle import WORKLOADS
from rig.qualify.explore.lane import Lane
from rig.qualify.pipeline import diagnosis
from rig.qualify.pipeline.feeder import Feeder
from rig.qualify.pipeline.footprint import Footprint
from rig.qualify.pipeline.inflow import SMALL_FILE, Inflow
from rig.qualify.pipeline.log import Log
from rig.qualify.pipeline.output_check import OutputCheck
from rig.qualify.pipeline.pacing import Pacer
from rig.qualify.pipeline.processes import Processes
from rig.qualify.pipeline.stage import Stage
from rig.qualify.pipeline.traffic import Traffic
from rig.qualify.record.history import Ending, Note, Problem, Profile, Resumed, Sample, Step
from rig.qualify.spec.job import Job, WorkloadJob
from rig.qualify.spec.spec import ABORTED_INPUT, Spec
from rig.qualify.trial.subject import Goal, Stop, Subject
from rig.servers import Server
from rig.verdict import Verdict

_FALSE_STARTS = 5


class _Chore:
    """Work that is done every so often, or less if it would take a fifth of the time."""

    def __init__(self, work: Callable[[], object], seconds: Callable[[], float]) -> None:
        self._work, self._seconds = work, seconds
        self._done_at = self._cost = 0.0

    def __call__(self) -> None:
        if (now := time.monotonic()) >= self._done_at + max(self._seconds(), 5 * self._cost):
            before = time.thread_time()
            self._work()
            self._done_at, self._cost = now, time.thread_time() - before


class Pipeline(Subject):
    def __init__(
        self,
        spec: Spec,
        job: Job,
        servers: Mapping[str, Server],
        lane: Lane,
        judged: bool,
    ) -> None:
        folder, scratch, cleanup, known = lane.folder, lane.scratch, lane.cleanup, lane.order.known
        redact = lane.pool.redact
        self.spec, self.job, self._folder = spec, job, folder
        self.stage = stage = Stage(spec, job, servers, cleanup)
        self.namespaces = stage.namespaces
        self.traffic = Traffic(folder.setup.started, stage.allows)
        self.check = OutputCheck(stage.output, job, folder, judged)
        self.watch = self.check.watch
        feeder = cleanup.enter_context(Feeder(stage.input, job.messages))
        pacer = Pacer(spec.rate, known.rate, known.fell_behind, job.held_back)
        aborts = judged and ABORTED_INPUT not in spec.skip
        self.inflow = Inflow(spec, job, feeder, pacer, self.check, self.traffic, aborts)
        logs = (Log(folder.logs / f"instance-{n}.log", redact) for n in range(spec.instances))
        self.instances = [
            stage.add_instance(n, scratch, log, self.traffic.hear) for n, log in enumerate(logs)
        ]
        self.processes = Processes(
            spec, self.instances, scratch, stage.input, self.traffic, self.inflow.note_working
        )
        self.supervisor = cleanup.enter_context(self.processes.supervisor)
        self._footprint, self._profile = Footprint(stage.job_name, stage.fold), Profile()
        self._started = self._opened = self._read_it_all = self._resumed = False
        self._chores = [
            _Chore(self._look, self._look_interval),
            _Chore(self.awaited, lambda: 3),
            _Chore(self._sample, lambda: 0.5),
        ]

    # What a trial needs.

    def start(self) -> None:
        self.inflow.open()
        self.launch()

    def launch(self) -> None:
        self._started = True
        self.supervisor.restart_dead()

    def await_first_output(self, unless: Callable[[], bool] = lambda: False) -> None:
        if self._opened:
            return
        exits, limit = self.supervisor.exits, _FALSE_STARTS * self.spec.instances

        def begun() -> bool:
            return bool(self.watch.advances) or unless() or self._may_have_nothing_to_write()

        self.wait.until(
            "its first output", lambda: begun() or len(exits) >= limit, self.spec.deadline
        )
        if self.check.read_error:
            self.describe_stall()
        if not begun():
            self.check_servers()
            text = f"No output came in {self.spec.deadline:g} s."
            if len(exits) >= limit:
                text = f"The pipeline exited {limit} times, lastly with code {exits[-1]}, and"
                text += " wrote no output."
            raise diagnosis.no_output(self, text)
        if self.watch.advances:
            self._opened = True
            self._footprint.measure(self.instances)
            self.processes.follow_input()
            self.check_route()
            self.awaited()
            self._sample()

    def tend(self) -> None:
        if self._started:
            self.supervisor.restart_dead()
        self.processes.follow_input()
        for chore in self._chores:
            chore()
        for entry in self.traffic.take_news():
            self._folder.record(entry)
        self.broken = self.check.broken
        self.inflow.pace(self.is_working())

    def expose(self) -> bool:
        since, instances = time.time(), self.instances
        self.inflow.burst()

        def given() -> bool:
            return any(instance.up and instance.was_given_input(since) for instance in instances)

        return self.wait.until("it to take input", given, max(10, 2 * self.patience))

    def catch_up(self) -> Goal:
        self._look()
        trace, fed = self.check.trace, self.inflow.count
        mark = self.check.mark(fed)
        enough = self.watch.advances + 2  # The first may be what a dead process had committed.

        def reached() -> bool:
            if trace:
                return not trace.behind(mark) and trace.reached >= fed
            out_of_input = self.inflow.left <= 0 and self.is_working()
            return self.watch.advances >= enough or out_of_input

        return Goal(reached, lambda: (trace and -trace.behind(mark)) or self.watch.advances)

    def restart(self) -> None:
        self.set_lead(lambda: "sigterm")
        self.mark("The rig restarts it.")
        self.processes.terminate(self.instances, self.wait)
        self.supervisor.exits.clear()
        for instance in self.instances:
            instance.wanted = True

    def close_input(self) -> Goal:
        self.inflow.close(abort=not self.broken)
        mark, advances = self.check.mark(self.inflow.count, closed=True), self.watch.advances

        def reached() -> bool:
            if not self.awaited():
                return True
            if trace := self.check.trace:
                return not trace.behind(mark)
            has_last_rows = not self.watch.rows.keys().isdisjoint(self.job.last_identities)
            return self.watch.advances > advances and has_last_rows

        # One that rewrites its rows for ever is not making progress.
        return Goal(reached, lambda: min(self.watch.advances - advances, 2 * self.inflow.count))

    def stop(self, settle: bool) -> None:
        if settle:
            self.settle(max(self.spec.settle, 1.2 * self.watch.cadence))
        self.set_lead(lambda: "sigterm")
        self.processes.terminate(self.instances, self.wait)
        self.supervisor.kill_all()
        for instance in self.instances:
            self.processes.end_sessions(instance)  # The next job may use the same group.
            if tap := instance.proxies.get(self.spec.to):
                with suppress(TimeoutError):  # It may wait for ever on a prepared transaction.
                    tap.settle()
        self.check_servers()
        try:
            self._look(self.patience if self.broken else self.spec.deadline)
        except TimeoutError as error:
            if self.broken:
                return  # The defect stands, whatever becomes of the open transaction.
            hint = "What it holds or hides is unknown. Lower transaction.timeout.ms."
            raise Stop(Verdict.INCONCLUSIVE, str(error), hint) from error
        self._read_it_all = True
        if leftovers := self.namespaces[self.spec.to].leftovers():
            self._folder.record(Note(f"The pipeline left behind: {'; '.join(leftovers[:5])}."))

    def save(self, complete: bool, seen_early: bool) -> None:
        job, folder = self.job, self._folder
        self.supervisor.close()
        self.inflow.feeder.stop()
        fed = self.inflow.count
        if isinstance(job, WorkloadJob) and type(job.workload) is not type(WORKLOADS.get(job.name)):
            folder.save_rows(folder.expected, job.expected(fed, closed=True))
        folder.save_rows(folder.observed, self.watch.lines)
        self._sample()
        for entry in self.traffic.take_news():
            folder.record(entry)
        for disk in filter(None, (instance.disk for instance in self.instances)):
            for blind_spot in disk.blind_spots:
                folder.record(Note(blind_spot))
        if (code := self.processes.exited_unprovoked) is not None:
            text = f"It ended by itself with code {code} between faults, and was started again."
            folder.record(Note(text))
        if self.traffic.overflowed:
            text = "The pipeline has too many sites to map: its names hold values that do not fold."
            folder.record(Problem(folder.now(), Verdict.INCONCLUSIVE, text))
        complete = complete and (self._read_it_all or not self.awaited())
        folder.record(
            Ending(folder.now(), job.size or fed, complete, job.may_lack(fed), seen_early)
        )

    def describe_stall(self) -> tuple[str, str]:
        if error := self.check.read_error:
            self.check_servers()
            raise ConnectionError(f"The output cannot be read: {error}")
        return diagnosis.stall(self)

    @property
    def exhausted(self) -> bool:
        return self.inflow.is_low

    @property
    def patience(self) -> float:
        usual = max(self.spec.settle, 1.5 * self.watch.cadence, 1.5 * self.job.flush_delay)
        return max(min(usual, self.spec.deadline), self.spec.redelivery)

    @property
    def usual_recovery(self) -> float:
        return self.processes.start_seconds

    def awaited(self) -> Collection[bytes]:
        awaited = self.check.audit(self.inflow.count, self.inflow.closed)
        self.broken = self.check.broken
        return awaited

    def overtaken(self) -> Collection[bytes]:
        trace = self.check.trace
        return list(filter(trace.passed, self.awaited())) if trace else ()

    def is_working(self) -> bool:
        return self.processes.are_reading()

    def has_nothing_left_to_do(self) -> bool:
        return not self.check.trace and self.is_working() and not self.supervisor.exits

    def holds_transactions(self) -> bool:
        return bool(self.namespaces[self.spec.to].leftovers())

    def set_lead(self, lead: Callable[[], str] | None) -> None:
        self.traffic.set_lead(lead)

    def mark(self, text: str) -> None:
        self.traffic.mark(text)
        for instance in self.instances:
            instance.log.remark(text)

    def steps_around(self, at: float) -> list[Step]:
        return self.traffic.steps_around(at)

    # What faults need.

    def let_a_successor_work(self) -> bool:
        """Return whether it has written. It is no fault of its own if it waits for a lock."""
        enough, caught_up = self.watch.advances + 2, self.catch_up().reached
        done = caught_up if self.spec.instances > 1 else lambda: self.watch.advances >= enough
        seconds = 1 + 2 * max(self.processes.start_seconds, self.watch.cadence)
        return self.wait.until("a successor to write", done, seconds)

    def check_route(self, since: float = 0) -> None:
        """Raises Stop if output has come since then, and no write has passed the proxy."""
        advanced_at = time.time() - (time.monotonic() - self.watch.advanced_at)
        # An earlier write may take a while to show.
        if self.watch.advances and advanced_at > since + self.patience:
            diagnosis.check_route(self, since or 1)

    def settle(self, quiet: float) -> None:
        """Wait until the output has stood still for a while, with the pipeline up and reading."""
        self.wait.until("it to ask for input", self.is_working, self.spec.deadline)
        began = time.monotonic()
        self.wait.until(
            "the output to stand still",
            lambda: time.monotonic() - max(began, self.watch.changed_at) > quiet,
            quiet + self.spec.deadline,
        )

    # Its own upkeep.

    def _look(self, timeout: float | None = None) -> None:
        if self.check.look(lambda: self.inflow.count, timeout):
            self.supervisor.exits.clear()
            self.inflow.note_output()
        self.broken = self.check.broken

    def _look_interval(self) -> float:
        """Reading is most of the rig's own work, so it is done soon only after a commit."""
        committed_at = self.traffic.committed_at.get(self.spec.to)
        if committed_at and committed_at < self.check.looked_at - 0.2:
            return 0.5
        return 0.05 if self.traffic.lead or self.inflow.closed else 0.15

    def _may_have_nothing_to_write(self) -> bool:
        """A file's first rows may give no output, and a small file has none to spare."""
        if not self.job.size or not self.inflow.flowing or not self.inflow.working_since:
            return False
        waited = time.monotonic() - self.inflow.working_since
        return self.job.size < SMALL_FILE or waited > 2 + self.job.flush_delay

    def _sample(self) -> None:
        fed = self.job.size if self.inflow.closed and self.job.size else self.inflow.count
        self._folder.record(Sample(self._folder.now(), fed, self.watch.count))
        if self.processes.resumption.seen and not self._resumed:
            self._resumed = True
            self._folder.record(Resumed(self._folder.now()))
        footprint, pacer = self._footprint, self.inflow.pacer
        footprint.note_names(self.instances)
        profile = Profile(
            start_cpu=footprint.start_cpu,
            memory=footprint.memory,
            rate=round(pacer.best),
            fell_behind=pacer.fell_behind,
            fixed=sorted(footprint.fixed),
            holds=sorted(footprint.holds),
            blind=footprint.blind,
        )
        if profile != self._profile:
            self._profile = profile
            self._folder.record(profile)
