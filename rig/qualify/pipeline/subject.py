"""A user's pipeline as the subject of one trial."""

import re
import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, suppress

from rig.oracle import WORKLOADS
from rig.qualify.explore.lane import Lane
from rig.qualify.pipeline import diagnosis, features, unjudged
from rig.qualify.pipeline.chore import Chore
from rig.qualify.pipeline.feeder import Feeder
from rig.qualify.pipeline.footprint import Footprint
from rig.qualify.pipeline.inflow import SMALL_FILE, Inflow
from rig.qualify.pipeline.names import NameCheck
from rig.qualify.pipeline.output_check import OutputCheck
from rig.qualify.pipeline.pacing import Pacer
from rig.qualify.pipeline.processes import Processes
from rig.qualify.pipeline.stage import Stage, Workplace
from rig.qualify.pipeline.starvation import are_starved
from rig.qualify.pipeline.traffic import Traffic
from rig.qualify.record.history import (
    Ending,
    InputHad,
    Note,
    Problem,
    Profile,
    Resumed,
    Sample,
    Step,
    Unjudged,
    Untraced,
    Versions,
)
from rig.qualify.spec.job import Job, WorkloadJob
from rig.qualify.spec.spec import Spec
from rig.qualify.trial.subject import Goal, Stop, Subject
from rig.verdict import Verdict

_FALSE_STARTS = 5
_NO_CATALOG = (
    "The Iceberg table was read at its newest metadata, which may never have been committed. To "
    "read what is, give the output its `catalog`."
)


class Pipeline(Subject):
    def __init__(
        self, spec: Spec, job: Job, lane: Lane, own: Collection[str] = (), judged: bool = True
    ) -> None:
        """`own` are the resources for which every trial starts a server of its own."""
        folder, scratch, cleanup, known = lane.folder, lane.scratch, lane.cleanup, lane.order.known
        self.spec, self.job, self._folder, self._judged = spec, job, folder, judged
        servers = lane.servers(spec.resources, own)
        where = Workplace(servers, own, scratch, folder.logs, cleanup, lane.pool.redact, lane.check)
        absent = features.absent_partition(job, lane.order.first)
        unkind = features.of_each_input(spec, job, judged)
        self.stage = stage = Stage(spec, job, where, unkind, absent)
        self.namespaces = stage.namespaces
        for number in known.lakehouses:
            stage.outputs[number].is_lakehouse = True
        if own:
            folder.record(Versions({servers[name].name: str(servers[name]) for name in own}))
        self.traffic = Traffic(folder.setup.started, stage.allows, stage.output_places.touched_by)
        stage.is_under_fault = lambda: self.traffic.is_under_fault
        answers = lane.run if judged else None
        self.check = OutputCheck(spec, job, stage.outputs, folder, scratch, answers)
        self.watch = self.check.watch
        feeder = cleanup.enter_context(Feeder(stage.inputs, job.messages))
        pacer = Pacer(spec.rate, known.rate, known.fell_behind, job.held_back)
        written_to = stage.output_places.resources
        self.inflow = Inflow(spec, job, feeder, pacer, self.check, self.traffic, written_to)
        self.processes = Processes(spec, stage, scratch, self.traffic, self.inflow.note_working)
        self.instances = self.processes.instances
        self.supervisor = cleanup.enter_context(self.processes.supervisor)
        cleanup.callback(self.processes.probes.close)
        self._footprint, self._profile = Footprint(stage, bool(own)), Profile()
        self._opened = self._read_it_all = self._resumed = False
        self._had_right_input = True
        self.started_at = 0.0
        self.has_lost_its_past = False
        """Whether input has expired. A later fault might rightly make it read that again."""
        self.names = NameCheck(self)
        self._chores = [
            Chore(self._look, self._look_interval),
            Chore(self.awaited, lambda: 3),
            Chore(self._sample, lambda: 0.5),
        ]

    # What a trial needs.

    def start(self) -> None:
        self.inflow.open()
        self.launch()

    def launch(self) -> None:
        self.started_at = time.monotonic()
        self.supervisor.restart_dead()

    def await_first_output(self, unless: Callable[[], bool] = lambda: False) -> None:
        if self._opened:
            return
        exits, limit = self.supervisor.exits, _FALSE_STARTS * len(self.instances)

        def begun() -> bool:
            return bool(self.watch.advances) or unless() or self._may_have_nothing_to_write()

        def is_hopeless() -> bool:
            return len(exits) >= limit or self.names.are_wrong()

        self.wait.until(
            "its first output",
            lambda: begun() or is_hopeless(),
            self.spec.deadline,
            is_starved=self.is_starved,
        )
        if self.check.read_error:
            self.describe_stall()
        # After a fault, silence is a stall, which the trial goes on to establish.
        if not (begun() or self.was_struck):
            self.check_servers()
            waited = int(time.monotonic() - self.started_at)
            text = f"No output came in {waited:g} s."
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
        if self.started_at:
            self.processes.restart_ill()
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
            running = (instance for instance in instances if instance.up or self.spec.batch)
            return any(instance.was_given_input(since) for instance in running)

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
        self.stage.inputs.begin_litter()  # A small file may have given no output yet.
        self.inflow.close(abort=not self.broken)
        feeder = self.inflow.feeder
        mark, advances = self.check.mark(self.inflow.count, closed=True), self.watch.advances

        def reached() -> bool:
            if feeder.undelivered:
                return False
            if not self.awaited():
                return True
            if trace := self.check.trace:
                # Where partitions overtake each other, the last rows of one can be lost ones.
                is_past_the_end = (
                    trace.reached >= feeder.count and not self.stage.inputs.have_offsets
                )
                return is_past_the_end or not trace.behind(mark)
            return self.watch.advances > advances and self.check.has_last_rows()

        def progress() -> tuple[int, int]:
            # One that rewrites its rows for ever is not making progress.
            return min(self.watch.advances - advances, 2 * feeder.count), feeder.undelivered

        return Goal(reached, progress)

    def stop(self, settle: bool) -> None:
        if settle:
            self.settle(max(self.spec.settle, 1.2 * self.watch.cadence))
        self.set_lead(lambda: "sigterm")
        self.processes.terminate(self.instances, self.wait)
        self.supervisor.kill_all()
        for instance in self.instances:
            self.processes.end_sessions(instance)  # The next job may use the same group.
            for tap in filter(None, map(instance.proxies.get, self.stage.output_places.resources)):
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
        self.names.demand_each_is_used()
        if self.spec.brokers > 1 and not self.has_lost_its_past and (self.awaited() or self.broken):
            self._demand_right_input()
        self._read_it_all = True
        if leftovers := self._leftovers():
            self._folder.record(Note(f"The pipeline left behind: {'; '.join(leftovers[:5])}."))
        if settle and self._judged and (steady := self.job.lessons.unjudged):
            for spot in unjudged.blind_spots(self.spec, self.stage, steady):
                self._folder.record(spot)

    def save(self, complete: bool, seen_early: bool) -> None:
        job, folder = self.job, self._folder
        self.supervisor.close()
        self.inflow.feeder.stop()
        fed = self.inflow.count
        if isinstance(job, WorkloadJob) and type(job.workload) is not type(WORKLOADS.get(job.name)):
            folder.save_rows(folder.expected, job.expected(fed, closed=True))
        for number, view in enumerate(self.check.views if self._had_right_input else ()):
            folder.save_rows(folder.observed_of(number), view.lines())
        if names := [*unjudged.written(self.stage, self.traffic.written), *self._footprint.files]:
            folder.record(Unjudged(sorted(names)))
        folder.record(InputHad(self.stage.inputs.features_sent))
        if any(output.provisional for output in self.stage.outputs):
            folder.record(Note(_NO_CATALOG))
        self._sample()
        for entry in self.traffic.take_news():
            folder.record(entry)
        for disk in filter(None, (instance.disk for instance in self.instances)):
            for blind_spot in disk.blind_spots:
                folder.record(Untraced(blind_spot))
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
        self.names.demand_each_is_used()
        return diagnosis.stall(self)

    @property
    def exhausted(self) -> bool:
        return self.inflow.is_low or self.has_lost_its_past

    @property
    def patience(self) -> float:
        usual = max(self.spec.settle, 1.5 * self.watch.cadence, 1.5 * self.job.lessons.flush_delay)
        return max(min(usual, self.spec.deadline), self.spec.redelivery)

    @property
    def usual_recovery(self) -> float:
        return self.processes.start_seconds

    def awaited(self) -> Collection[bytes]:
        awaited = self.check.audit(self.inflow.count, self.inflow.closed)
        self.broken = self.check.broken
        return awaited

    def overtaken(self) -> Collection[bytes]:
        if self.check.trace:
            self.awaited()
        return self.check.overtaken()

    def bypassed(self) -> Collection[bytes]:
        if self.check.trace:
            self.awaited()
        return self.check.bypassed()

    def is_starved(self) -> bool:
        if diagnosis.keeps_exiting(self):
            return False  # It has had the CPU that it takes to fail.
        launches = filter(None, (instance.launch for instance in self.instances))
        return are_starved([process.pid for launch in launches for process in launch.processes()])

    def is_working(self) -> bool:
        return self.processes.are_reading()

    def has_nothing_left_to_do(self) -> bool:
        is_idle = self.is_working() and not self.supervisor.exits
        return is_idle and not self.check.trace and not self.inflow.feeder.undelivered

    def holds_transactions(self) -> bool:
        return bool(self._leftovers())

    def holding_input(self) -> AbstractContextManager[object]:
        return self.stage.inputs.held()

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
            self.processes.note_output()
            self.inflow.note_output()
            self.stage.inputs.begin_litter()
        self.broken = self.check.broken

    def _look_interval(self) -> float:
        """Reading is most of the rig's own work, so it is done soon only after a commit."""
        written_to = self.stage.output_places.resources
        committed_at = max(self.traffic.committed_at.get(name, 0) for name in written_to)
        if committed_at and committed_at < self.check.looked_at - 0.2:
            return 0.5
        return 0.05 if self.traffic.lead or self.inflow.closed else 0.15

    def _demand_right_input(self) -> None:
        """Raises Stop if the rig's own producer has repeated a batch, as a failover can make it."""
        for seen in self.traffic.sites:
            request, *touches = re.split("[/+%]", seen.site)
            if request.endswith(".Produce") and self.stage.input_places.has_any(touches):
                return  # It writes to its own input, so the count would prove nothing.
        if surplus := self.stage.inputs.surplus():
            self._had_right_input = False
            text = f"The input differs from what the rig has sent by {surplus:+,} records."
            raise Stop(Verdict.INCONCLUSIVE, text, "So the output cannot be judged.")

    def _leftovers(self) -> list[str]:
        resources = dict.fromkeys(target.resource for target in self.spec.targets)
        return [left for name in resources for left in self.namespaces[name].leftovers()]

    def _may_have_nothing_to_write(self) -> bool:
        """A file's first rows may give no output, and a small file has none to spare."""
        if not self.job.size or not self.inflow.flowing or not self.inflow.working_since:
            return False
        waited = time.monotonic() - self.inflow.working_since
        return self.job.size < SMALL_FILE or waited > 2 + self.job.lessons.flush_delay

    def _sample(self) -> None:
        fed = self.job.size if self.inflow.closed and self.job.size else self.inflow.count
        self._folder.record(Sample(self._folder.now(), fed, self.check.count))
        if self.processes.resumption.seen and not self._resumed:
            self._resumed = True
            self._folder.record(Resumed(self._folder.now(), self.processes.is_start_unseen))
        footprint, pacer = self._footprint, self.inflow.pacer
        if self._opened and not footprint.memory:  # A batch job may have ended at the first try.
            footprint.measure(self.instances)
        footprint.note_names(self.instances)
        profile = Profile(
            start_cpu=footprint.start_cpu,
            memory=footprint.memory,
            rate=round(pacer.best),
            fell_behind=pacer.fell_behind,
            fixed=sorted(footprint.fixed),
            holds=sorted(footprint.holds),
            blind=footprint.blind,
            lakehouses=[n for n, output in enumerate(self.stage.outputs) if output.is_lakehouse],
        )
        if profile != self._profile:
            self._profile = profile
            self._folder.record(profile)
