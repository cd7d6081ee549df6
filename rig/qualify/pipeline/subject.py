"""A user's pipeline as the subject of one trial."""

import signal
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress

from rig.faults.processes import FaultNotProven
from rig.oracle import WORKLOADS
from rig.qualify.explore.lane import Lane
from rig.qualify.pipeline import diagnosis
from rig.qualify.pipeline.feeder import Feeder
from rig.qualify.pipeline.footprint import Footprint
from rig.qualify.pipeline.log import Log
from rig.qualify.pipeline.output_check import OutputCheck
from rig.qualify.pipeline.pacing import Pacer, file_rate
from rig.qualify.pipeline.resumption import Resumption
from rig.qualify.pipeline.stage import Stage
from rig.qualify.pipeline.supervisor import Instance, Launch, Supervisor
from rig.qualify.pipeline.traffic import Traffic
from rig.qualify.record.history import Ending, Note, Problem, Profile, Resumed, Sample, Step
from rig.qualify.spec.job import Job, WorkloadJob
from rig.qualify.spec.spec import ABORTED_INPUT, Spec
from rig.qualify.trial.subject import Goal, Stop, Subject
from rig.servers import Server
from rig.verdict import Verdict

GRACE_SECONDS = 10
"""From SIGTERM to SIGKILL."""
_FALSE_STARTS = 5
_BURSTS_PER_ABORT = 4
_SMALL_FILE = 50
_UNDISTURBED_SECONDS = 1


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
        self.feeder = cleanup.enter_context(Feeder(stage.input, job.messages))
        if job.size:
            # The rest is fed after the last fault, so that the restarted pipeline has work to show.
            self.feeder.limit = job.size - max(1, min(job.size // 10, 100))
        logs = (Log(folder.logs / f"instance-{n}.log", redact) for n in range(spec.instances))
        instances = [
            stage.add_instance(n, scratch, log, self.traffic.hear) for n, log in enumerate(logs)
        ]
        self.supervisor = cleanup.enter_context(
            Supervisor(spec.command, instances, scratch, self._before_start, self._after_end)
        )
        self._pacer = Pacer(spec.rate, known.rate, known.fell_behind)
        self._footprint, self._profile = Footprint(stage.job_name, stage.fold), Profile()
        self._resumption = Resumption()
        self._noted: set[tuple[int, int]] = set()
        self._aborts = judged and ABORTED_INPUT not in spec.skip
        self.flowing = self._started = self._closed = self._opened = self._read_it_all = False
        self.was_ever_given_input = False
        self._bursts = 0
        self._start_seconds = self._working_since = 0.0
        self._chores = [
            _Chore(self._look, self._look_interval),
            _Chore(self.awaited, lambda: 3),
            _Chore(self._sample, lambda: 0.5),
        ]

    # What a trial needs.

    def start(self) -> None:
        self.burst()
        self._abort_input()
        self.launch()
        self.flowing = True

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
            self._footprint.measure(self.supervisor.instances)
            self._follow_input()
            self.check_route()
            self.awaited()
            self._sample()

    def tend(self) -> None:
        if self._started:
            self.supervisor.restart_dead()
        self.feeder.check()
        self._follow_input()
        for chore in self._chores:
            chore()
        for entry in self.traffic.take_news():
            self._folder.record(entry)
        self.broken = self.check.broken
        self.feeder.rate = self._rate() if self.flowing else 0

    def expose(self) -> bool:
        since, instances = time.time(), self.supervisor.instances
        self.burst()

        def given() -> bool:
            return any(instance.up and instance.was_given_input(since) for instance in instances)

        return self.wait.until("it to take input", given, max(10, 2 * self.patience))

    def catch_up(self) -> Goal:
        self._look()
        trace, fed = self.check.trace, self.feeder.count
        mark = self.check.mark(fed)
        enough = self.watch.advances + 2  # The first may be what a dead process had committed.

        def reached() -> bool:
            if trace:
                return not trace.behind(mark) and trace.reached >= fed
            out_of_input = self.feeder.count >= self.feeder.limit and self.is_working()
            return self.watch.advances >= enough or out_of_input

        return Goal(reached, lambda: (trace and -trace.behind(mark)) or self.watch.advances)

    def restart(self) -> None:
        self.set_lead(lambda: "sigterm")
        self.mark("The rig restarts it.")
        self.terminate(self.supervisor.instances)
        self.supervisor.exits.clear()
        for instance in self.supervisor.instances:
            instance.wanted = True

    def close_input(self) -> Goal:
        self.flowing, self.feeder.rate = False, 0
        if not self.broken:
            self._abort_input()  # Where no closing events follow, the input ends in it.
        self.feeder.finish(self.job.closing)
        self._closed = True
        mark, advances = self.check.mark(self.feeder.count, closed=True), self.watch.advances

        def reached() -> bool:
            if not self.awaited():
                return True
            if trace := self.check.trace:
                return not trace.behind(mark)
            has_last_rows = not self.watch.rows.keys().isdisjoint(self.job.last_identities)
            return self.watch.advances > advances and has_last_rows

        return Goal(reached, lambda: self.watch.advances)

    def stop(self, settle: bool) -> None:
        if settle:
            self.settle(max(self.spec.settle, 1.2 * self.watch.cadence))
        self.set_lead(lambda: "sigterm")
        self.terminate(self.supervisor.instances)
        self.supervisor.kill_all()
        for instance in self.supervisor.instances:
            self.end_sessions(instance)  # The next job may use the same group.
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
        self.feeder.stop()
        fed = self.feeder.count
        if isinstance(job, WorkloadJob) and type(job.workload) is not type(WORKLOADS.get(job.name)):
            folder.save_rows(folder.expected, job.expected(fed, closed=True))
        folder.save_rows(folder.observed, self.watch.lines)
        self._sample()
        for entry in self.traffic.take_news():
            folder.record(entry)
        for disk in filter(None, (instance.disk for instance in self.supervisor.instances)):
            for blind_spot in disk.blind_spots:
                folder.record(Note(blind_spot))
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
        size = self.job.size or 0
        return self.feeder.limit - self.feeder.count <= (size // 8 if size >= _SMALL_FILE else 0)

    @property
    def patience(self) -> float:
        usual = max(self.spec.settle, 1.5 * self.watch.cadence, 1.5 * self.job.flush_delay)
        return max(min(usual, self.spec.deadline), self.spec.redelivery)

    @property
    def usual_recovery(self) -> float:
        return self._start_seconds

    def awaited(self) -> Collection[bytes]:
        awaited = self.check.audit(self.feeder.count, self._closed)
        self.broken = self.check.broken
        return awaited

    def overtaken(self) -> Collection[bytes]:
        trace = self.check.trace
        return list(filter(trace.passed, self.awaited())) if trace else ()

    def is_working(self) -> bool:
        return any(instance.cursors for instance in self.supervisor.instances)

    def has_nothing_left_to_do(self) -> bool:
        return not self.check.trace and self.is_working() and not self.supervisor.exits

    def holds_transactions(self) -> bool:
        return bool(self.namespaces[self.spec.to].leftovers())

    def set_lead(self, lead: Callable[[], str] | None) -> None:
        self.traffic.set_lead(lead)

    def mark(self, text: str) -> None:
        self.traffic.mark(text)
        for instance in self.supervisor.instances:
            instance.log.remark(text)

    def steps_around(self, at: float) -> list[Step]:
        return self.traffic.steps_around(at)

    # What faults need.

    def burst(self) -> None:
        """Put input on its way now."""
        self._bursts += 1
        if self._bursts % _BURSTS_PER_ABORT == 0:
            self._abort_input()
        self.feeder.burst(min(10, max(1, (self.job.size or 200) // 20)))

    def load_backlog(self) -> None:
        self.feeder.burst(self.job.size or self._pacer.backlog)

    @contextmanager
    def input_paused(self) -> Iterator[None]:
        self.flowing = False
        try:
            yield
        finally:
            self.flowing = True

    def running(self, instance: Instance) -> Launch:
        if not instance.launch or not instance.up:
            raise FaultNotProven("the pipeline was not running")
        return instance.launch

    def doom(self, instance: Instance) -> None:
        self.traffic.doomed.add(self.running(instance).number)

    def kill(self, instance: Instance) -> None:
        """Any thread may call this."""
        self.doom(instance)
        self.running(instance).kill()

    def terminate(self, instances: list[Instance]) -> bool:
        """Stop instances as an orchestrator would. Return whether SIGTERM was enough."""
        for instance in instances:
            self.supervisor.terminate(instance, GRACE_SECONDS)

        def ended() -> bool:
            return not any(instance.launch for instance in instances)

        obeyed = self.wait.until("it to shut down", ended, GRACE_SECONDS, to_the_end=True)
        self._resumption.doubt()
        for launch in filter(None, (instance.launch for instance in instances)):
            launch.reap()
        return obeyed

    def abandon(self, instance: Instance) -> Launch:
        """Have a successor started, although this launch has not ended."""
        zombie, instance.launch = self.running(instance), None
        return zombie

    @contextmanager
    def waking(self, instance: Instance, zombie: Launch) -> Iterator[None]:
        """Let a frozen launch run beside its successor, and then end it."""
        successors = instance.members
        self.mark("The frozen process is woken.")
        zombie.send(signal.SIGCONT)
        try:
            yield
        finally:
            self.supervisor.reap(zombie)
            self._resumption.doubt()
        if successors:  # Or the successor is still to join, and cannot be told from the zombie.
            self.stage.input.end_sessions(
                [m for m in instance.members - successors if not m.static_id]
            )

    def let_a_successor_work(self) -> bool:
        """Return whether it has written. It is no fault of its own if it waits for a lock."""
        enough, caught_up = self.watch.advances + 2, self.catch_up().reached
        done = caught_up if self.spec.instances > 1 else lambda: self.watch.advances >= enough
        seconds = 1 + 2 * max(self._start_seconds, self.watch.cadence)
        return self.wait.until("a successor to write", done, seconds)

    def end_sessions(self, instance: Instance, static_too: bool = False) -> None:
        """A static member's successor takes its place, so it needs no help unless none comes."""
        self.stage.input.end_sessions(
            [m for m in instance.members if static_too or not m.static_id]
        )

    def partitions_of(self, instance: Instance, since: float) -> set[int]:
        """The partitions of the input from which it has been given records."""
        return {c.partition for c in instance.cursors if c.log == "input" and c.given_at > since}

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

    def _before_start(self, instance: Instance, number: int) -> None:
        if number > self.spec.instances:
            with suppress(TimeoutError):  # What the last one sent must not pass for the next one's.
                instance.proxies[self.spec.source].settle(0.3)
            self.end_sessions(instance)
            self.traffic.mark("It is started again.", number)
        instance.intake.clear()
        instance.order.begin_process(number)
        self.traffic.begin_process(number)

    def _after_end(self, instance: Instance, launch: Launch) -> None:
        text = f"It ended with code {launch.exit_code}."
        instance.log.remark(text)
        self.traffic.mark(text, launch.number)
        if launch.exit_code != -signal.SIGKILL:
            self._resumption.doubt()

    def _follow_input(self) -> None:
        resumed = self._resumption.seen
        for instance in self.supervisor.instances:
            if not (launch := instance.launch):
                continue
            cursors = [cursor for cursor in instance.intake.cursors if cursor.log == "input"]
            new = [c for c in cursors if (launch.number, c.partition) not in self._noted]
            self._noted.update((launch.number, cursor.partition) for cursor in new)
            self._resumption.note(new)
            if instance.was_given_input() and self.traffic.note_working(launch.number):
                self.was_ever_given_input = True
                self._start_seconds = max(self._start_seconds, time.time() - launch.started)
                self._working_since = time.monotonic()
                self._pacer.resume(self._working_since, self._reached(), self.feeder.count)
        if self._resumption.seen and not resumed:
            self._folder.record(Resumed(self._folder.now()))

    def _look(self, timeout: float | None = None) -> None:
        if self.check.look(lambda: self.feeder.count, timeout):
            self.supervisor.exits.clear()
            if self.check.trace:
                flat_out = time.time() - self.traffic.lead_changed_at > _UNDISTURBED_SECONDS
                flat_out &= not self.traffic.lead
                self._pacer.advance(time.monotonic(), self._reached(), self.feeder.count, flat_out)
        self.broken = self.check.broken

    def _look_interval(self) -> float:
        """Reading is most of the rig's own work, so it is done soon only after a commit."""
        committed_at = self.traffic.committed_at.get(self.spec.to)
        if committed_at and committed_at < self.check.looked_at - 0.2:
            return 0.5
        return 0.05 if self.traffic.lead or self._closed else 0.15

    def _reached(self) -> int:
        return self.check.trace.reached if self.check.trace else 0

    def _rate(self) -> float:
        now, watch = time.monotonic(), self.watch
        silence = now - max(watch.advanced_at, self._working_since) if self._working_since else 0
        if self.job.size:
            left = self.feeder.limit - self.feeder.count
            waiting = time.time() - self.traffic.lead_changed_at
            return file_rate(left, waiting, silence, self.spec.deadline) if self.is_working() else 0
        if watch.advances and not self.check.trace:
            return self.spec.rate / 10 if silence > 2 + watch.cadence else self.spec.rate
        busy = time.time() - self.traffic.written_at.get(self.spec.to, 0) < 2
        lag = self.feeder.count - self._reached()
        return self._pacer.rate(lag, silence, watch.cadence, self.is_working(), busy)

    def _may_have_nothing_to_write(self) -> bool:
        """A file's first rows may give no output, and a small file has none to spare."""
        if not self.job.size or not self.flowing or not self._working_since:
            return False
        waited = time.monotonic() - self._working_since
        return self.job.size < _SMALL_FILE or waited > 2 + self.job.flush_delay

    def _abort_input(self) -> None:
        if self._aborts:
            self.feeder.abort(self.job.aborted)

    def _sample(self) -> None:
        fed = self.job.size if self._closed and self.job.size else self.feeder.count
        self._folder.record(Sample(self._folder.now(), fed, self.watch.count))
        footprint, pacer = self._footprint, self._pacer
        footprint.note_names(self.supervisor.instances)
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
