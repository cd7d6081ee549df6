"""A pipeline's processes as a trial steers them, and what each has done with the input."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rig.faults.processes import FaultNotProven
from rig.faults.wire import Request
from rig.faults.wire.intake import Cursor
from rig.qualify.pipeline.health import Probes, log_pattern
from rig.qualify.pipeline.resumption import Resumption
from rig.qualify.pipeline.stage import Stage
from rig.qualify.pipeline.supervisor import Instance, Launch, Supervisor
from rig.qualify.pipeline.traffic import Traffic
from rig.qualify.pipeline.uptake import UNMARKED, Uptake
from rig.qualify.spec.spec import Spec
from rig.qualify.trial.waiter import Waiter

GRACE_SECONDS = 10
"""From SIGTERM to SIGKILL."""


class Processes:
    def __init__(
        self,
        spec: Spec,
        stage: Stage,
        scratch: Path,
        traffic: Traffic,
        on_working: Callable[[], None],
    ) -> None:
        """`on_working` is called when a process is first given input."""
        self._spec, self._stage, self._inputs, self._traffic = spec, stage, stage.inputs, traffic
        self._on_working = on_working
        self.instances = stage.add_instances(traffic.hear)
        self.supervisor = Supervisor(
            spec, self.instances, scratch, self._before_start, self._after_end
        )
        self.supervisor.alarm = log_pattern(spec.restart_on_log) if spec.restart_on_log else None
        self.probes = Probes(
            lambda instance: stage.side_command(list(spec.health), instance.number)
        )
        self.resumption = Resumption()
        self.start_seconds = 0.0
        """The longest that one has taken from its start to its first input."""
        self.was_given_input = False
        self.exited_unprovoked: int | None = None
        """The code with which one has ended although no fault had struck."""
        self.saw_start = False
        """Whether one has been seen to get the first messages of an input without offsets."""
        self._has_read = self._has_worked = False
        self._noted: set[tuple[int, str, int]] = set()
        self._caught_up: dict[int, int] = {}
        """For each instance of a batch job, its last launch, if that came to its usual end."""

    @property
    def is_start_unseen(self) -> bool:
        """Whether a process that reads from the start would look like one that resumes."""
        has_position = [i for i in self._inputs.each if i.has_position]
        return (
            bool(has_position)
            and not any(i.has_offsets for i in has_position)
            and not self.saw_start
        )

    def requests(self, resource: str) -> list[Request]:
        taps = (instance.taps.get(resource) for instance in self.instances)
        return [request for tap in taps if tap for request in tap.requests]

    def are_reading(self) -> bool:
        """Whether each command has an instance that asks for input."""
        reading = (i for i in self.instances if i.cursors or id(i) in self._caught_up)
        return {instance.name for instance in reading} == {*self._spec.processes}

    def follow_input(self) -> None:
        for instance in self.instances:
            if instance.launch:
                self._follow(instance, instance.launch)

    def note_output(self) -> None:
        """Where no request shows the writing of rows, their coming shows that it has data."""
        for instance in self.instances:
            is_unseen = instance.taps.keys().isdisjoint(self._stage.output_places.resources)
            if is_unseen and instance.uptake and instance.up:
                instance.uptake.note_rows()

    def restart_ill(self) -> None:
        """Apply the health rules. The probe is for the first command, since it cannot name one."""
        first = self.instances[0].name
        for instance in self.instances:
            if (launch := instance.launch) and instance.up and not launch.signalled:
                is_probed = self._spec.health and instance.name == first
                if launch.has_raised_alarm or (is_probed and self.probes.is_ill(instance, launch)):
                    instance.log.remark(text := "Its health rule restarts it.")
                    self._traffic.mark(text, launch.number)
                    launch.is_ill = True
                    launch.reap()

    def running(self, instance: Instance) -> Launch:
        if not instance.launch or not instance.up:
            raise FaultNotProven("the pipeline was not running")
        return instance.launch

    def kill(self, instance: Instance) -> None:
        """Any thread may call this."""
        launch = self.running(instance)
        self._traffic.doomed.add(launch.number)
        launch.kill()

    def terminate(self, instances: Sequence[Instance], wait: Waiter) -> bool:
        """Stop instances as an orchestrator would. Return whether SIGTERM was enough."""
        for instance in instances:
            self.supervisor.terminate(instance, GRACE_SECONDS)

        def ended() -> bool:
            return not any(instance.launch for instance in instances)

        obeyed = wait.until("it to shut down", ended, GRACE_SECONDS, to_the_end=True)
        self.resumption.doubt()
        for launch in filter(None, (instance.launch for instance in instances)):
            launch.reap()
        return obeyed

    def abandon(self, instance: Instance) -> Launch:
        """Have a successor started, although this launch has not ended."""
        zombie, instance.launch = self.running(instance), None
        if not instance.name:  # Other commands would still look for it on the old port.
            instance.ports.rotate()
        return zombie

    @contextmanager
    def waking(self, instance: Instance, zombie: Launch) -> Iterator[None]:
        """Let a frozen launch run beside its successor, and then end it."""
        successors = instance.members
        zombie.send(signal.SIGCONT)
        try:
            yield
        finally:
            self.supervisor.reap(zombie)
            self.resumption.doubt()
        if successors:  # Or the successor is still to join, and cannot be told from the zombie.
            self._inputs.end_sessions([m for m in instance.members - successors if not m.static_id])

    def end_sessions(self, instance: Instance, static_too: bool = False) -> None:
        """A static member's successor takes its place, so it needs no help unless none comes."""
        self._inputs.end_sessions([m for m in instance.members if static_too or not m.static_id])

    def _before_start(self, instance: Instance, number: int) -> None:
        predecessor = self._caught_up.get(id(instance))
        if number > len(self.instances):
            for tap in instance.proxies.values():
                if tap.intake is instance.intake:
                    with suppress(TimeoutError):  # What the last one sent is not the next one's.
                        tap.settle(0.3)
            self.end_sessions(instance)
            if not predecessor:
                self._traffic.mark("It is started again.", number)
        instance.intake.clear()
        if instance.uptake:
            instance.uptake.begin_process()
        instance.order.begin_process(number)
        self._traffic.begin_process(number, predecessor)

    def _after_end(self, instance: Instance, launch: Launch) -> None:
        self._follow(instance, launch)
        if self.supervisor.has_caught_up(launch):
            self._caught_up[id(instance)] = launch.number
            return
        self._caught_up.pop(id(instance), None)
        text = f"It ended with code {launch.exit_code}."
        instance.log.remark(text)
        self._traffic.mark(text, launch.number)
        if not launch.signalled and self._traffic.lead in ("", "start"):
            self.exited_unprovoked = launch.exit_code
        # One that failed before it asked for input had no new position to save.
        is_false_start = launch.exit_code and not launch.signalled and not instance.intake.cursors
        if launch.exit_code != -signal.SIGKILL and not is_false_start:
            self.resumption.doubt()

    def _follow(self, instance: Instance, launch: Launch) -> None:
        cursors = [c for c in instance.intake.cursors if self._stage.input_places.has_any([c.log])]
        if instance.uptake:
            cursors += self._follow_uptake(instance.uptake, launch)
        new = [c for c in cursors if (launch.number, c.log, c.partition) not in self._noted]
        self._noted.update((launch.number, cursor.log, cursor.partition) for cursor in new)
        self.resumption.note(new)
        if instance.was_given_input() and self._traffic.note_working(launch.number):
            self.was_given_input = True
            self.start_seconds = max(self.start_seconds, time.time() - launch.started)
            self._on_working()

    def _follow_uptake(self, uptake: Uptake, launch: Launch) -> list[Cursor]:
        """Return a cursor at 0 if the process has read from the start, and further on if not."""
        self._has_read |= uptake.has_read
        self._has_worked |= uptake.has_worked
        is_unseen = uptake.any_request_reads or (self._has_worked and not self._has_read)
        if is_unseen and time.time() > launch.started + max(1, 1.5 * self.start_seconds):
            uptake.assume_reading()  # With nothing to do, it may make no request at all.
        if self._inputs.have_offsets:
            return []
        self.saw_start |= uptake.saw_start
        is_reader = uptake.has_read or not self._has_read
        if not (uptake.saw_start or (uptake.has_worked and is_reader)):
            return []
        position = 1 if self.saw_start else launch.number
        if uptake.saw_start or launch.number <= len(self.instances):
            position = 0
        return [Cursor(UNMARKED, 0, position, position, launch.started)]
