"""A pipeline's processes as a trial steers them, and what each has done with the input."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rig.adapters._input import BaseInput
from rig.faults.processes import FaultNotProven
from rig.qualify.pipeline.resumption import Resumption
from rig.qualify.pipeline.supervisor import Instance, Launch, Supervisor
from rig.qualify.pipeline.traffic import Traffic
from rig.qualify.spec.spec import Spec
from rig.qualify.trial.waiter import Waiter

GRACE_SECONDS = 10
"""From SIGTERM to SIGKILL."""


class Processes:
    def __init__(
        self,
        spec: Spec,
        instances: Sequence[Instance],
        scratch: Path,
        input: BaseInput,
        traffic: Traffic,
        on_working: Callable[[], None],
    ) -> None:
        """`on_working` is called when a process is first given input."""
        self._source, self._input, self._traffic = spec.source, input, traffic
        self._on_working = on_working
        self.instances = list(instances)
        self.supervisor = Supervisor(
            spec.command, instances, scratch, self._before_start, self._after_end
        )
        self.resumption = Resumption()
        self.start_seconds = 0.0
        """The longest that one has taken from its start to its first input."""
        self.was_given_input = False
        self.exited_unprovoked: int | None = None
        """The code with which one has ended although no fault had struck."""
        self._noted: set[tuple[int, int]] = set()

    def are_reading(self) -> bool:
        return any(instance.cursors for instance in self.instances)

    def follow_input(self) -> None:
        for instance in self.instances:
            if instance.launch:
                self._follow(instance, instance.launch)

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
            self._input.end_sessions([m for m in instance.members - successors if not m.static_id])

    def end_sessions(self, instance: Instance, static_too: bool = False) -> None:
        """A static member's successor takes its place, so it needs no help unless none comes."""
        self._input.end_sessions([m for m in instance.members if static_too or not m.static_id])

    def _before_start(self, instance: Instance, number: int) -> None:
        if number > len(self.instances):
            with suppress(TimeoutError):  # What the last one sent must not pass for the next one's.
                instance.proxies[self._source].settle(0.3)
            self.end_sessions(instance)
            self._traffic.mark("It is started again.", number)
        instance.intake.clear()
        instance.order.begin_process(number)
        self._traffic.begin_process(number)

    def _after_end(self, instance: Instance, launch: Launch) -> None:
        self._follow(instance, launch)
        text = f"It ended with code {launch.exit_code}."
        instance.log.remark(text)
        self._traffic.mark(text, launch.number)
        if not launch.signalled and self._traffic.lead in ("", "start"):
            self.exited_unprovoked = launch.exit_code
        if launch.exit_code != -signal.SIGKILL:
            self.resumption.doubt()

    def _follow(self, instance: Instance, launch: Launch) -> None:
        cursors = [cursor for cursor in instance.intake.cursors if cursor.log == "input"]
        new = [cursor for cursor in cursors if (launch.number, cursor.partition) not in self._noted]
        self._noted.update((launch.number, cursor.partition) for cursor in new)
        self.resumption.note(new)
        if instance.was_given_input() and self._traffic.note_working(launch.number):
            self.was_given_input = True
            self.start_seconds = max(self.start_seconds, time.time() - launch.started)
            self._on_working()
