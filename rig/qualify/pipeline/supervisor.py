"""Runs the instances of a pipeline, and starts each again whenever it dies."""

import os
import re
import shutil
import signal
import subprocess
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import psutil

from rig.faults import marks
from rig.faults.disk import Disk, TracedProcess
from rig.faults.processes import Process, signal_group
from rig.faults.wire import Proxy, Tap
from rig.faults.wire.intake import Cursor, Intake, Member
from rig.faults.wire.sequence import Sequence as Order
from rig.qualify.pipeline.log import Log
from rig.qualify.pipeline.setting import Setting
from rig.qualify.pipeline.uptake import Uptake
from rig.qualify.spec.spec import Spec

_BATCH_PAUSE_SECONDS = 0.1


class Launch(Process[Any]):
    """One run of a command, with everything that it starts."""

    def __init__(
        self, number: int, instance: Instance, mark: str, alarm: re.Pattern[str] | None
    ) -> None:
        self.number, self.started = number, time.time()
        self.signalled = self.is_ill = False
        self.has_raised_alarm = False
        """Whether it has printed something that matches `alarm`."""
        self._mark, self._older, self._alarm = mark, set(psutil.pids()), alarm
        setting = instance.setting()
        setting.render()
        start: Callable[..., Any] = instance.disk.popen if instance.disk else subprocess.Popen
        try:
            popen = start(
                setting.words(instance.command),
                env={**setting.variables, marks.MARK: mark},
                cwd=setting.directory,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            program = instance.command[0]
            raise ChildProcessError(f"Cannot run {program!r}: {error.strerror}.") from error
        super().__init__("the pipeline", popen)
        instance.log.follow(popen.stdout, self._hear)

    def _hear(self, printed: str) -> None:
        self.has_raised_alarm |= bool(self._alarm and self._alarm.search(printed))

    @property
    def frozen(self) -> bool:
        return self.popen.frozen if isinstance(self.popen, TracedProcess) else super().frozen

    def processes(self) -> list[psutil.Process]:
        return marks.marked(self._mark, self._older)

    def send(self, number: signal.Signals) -> None:
        self.signalled |= self.exit_code is None
        signal_group(self.pid, number)
        if number is signal.SIGKILL:
            marks.kill_marked(self._mark, self._older)
            return
        for process in self.processes():
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                if os.getpgid(process.pid) != self.pid:
                    process.send_signal(number)


@dataclass
class Instance:
    """One copy of one of the pipeline's commands, through all its restarts."""

    number: int
    name: str
    """That of its command, if there are several."""
    command: Sequence[str]
    setting: Callable[[], Setting]
    ports: deque[int]
    """The first is the one that it is told to listen on."""
    state: Path
    log: Log
    proxies: Mapping[str, Proxy]
    """By resource. Each instance has its own, so that a fault knows whose request it has hit."""
    disk: Disk | None
    order: Order
    intake: Intake
    """What its present launch has read of the input."""
    uptake: Uptake | None
    launch: Launch | None = None
    wanted: bool = True
    """Whether it is to be started when it is down."""
    not_before: float = 0.0

    @property
    def taps(self) -> Mapping[str, Tap]:
        return {**self.proxies, **({self.disk.resource: self.disk} if self.disk else {})}

    @property
    def up(self) -> bool:
        return self.launch is not None and self.launch.exit_code is None

    @property
    def cursors(self) -> list[Cursor]:
        return self.intake.cursors if self.up else []

    @property
    def members(self) -> frozenset[Member]:
        return self.intake.members

    @property
    def has_joined(self) -> bool:
        """Whether it asks for input, or is in a group that has none for it."""
        return self.up and bool(self.intake.cursors or self.intake.members)

    def was_given_input(self, since: float = 0) -> bool:
        return any(cursor.given_at > since for cursor in self.intake.cursors)


class Supervisor:
    """Works only inside `restart_dead`. It tells its owner of each end, and before each start."""

    def __init__(
        self,
        spec: Spec,
        instances: Sequence[Instance],
        scratch: Path,
        before_start: Callable[[Instance, int], None],
        after_end: Callable[[Instance, Launch], None],
    ) -> None:
        self._is_batch, self.instances, self._scratch = spec.batch, list(instances), scratch
        self.alarm: re.Pattern[str] | None = None
        self._before_start, self._after_end = before_start, after_end
        self._launches: list[Launch] = []
        self.starts = 0
        self.last_start = 0.0
        self.exits: list[int] = []
        """The codes with which it has ended by itself. Clear it at each sign of progress."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.kill_all()
        for instance in self.instances:
            instance.log.close()

    def restart_dead(self) -> None:
        for instance in self.instances:
            if (launch := instance.launch) and not instance.up:
                in_grace = launch.signalled and instance.not_before > time.monotonic()
                if in_grace and launch.processes():
                    continue  # A wrapper has gone, and its child is still shutting down.
                self.reap(launch)
                instance.launch, instance.not_before = None, 0
                if self.has_caught_up(launch):
                    instance.not_before = time.monotonic() + _BATCH_PAUSE_SECONDS
                elif launch.is_ill or not launch.signalled:
                    self.exits.append(launch.exit_code or 0)
                    instance.not_before = time.monotonic() + min(0.2 * (len(self.exits) - 1), 2)
                self._after_end(instance, launch)
        for instance in self.instances:
            if instance.wanted and not instance.launch and time.monotonic() >= instance.not_before:
                self._start(instance)

    def has_caught_up(self, launch: Launch) -> bool:
        """Whether it is a batch job that has come to its usual end."""
        return self._is_batch and not launch.signalled and launch.exit_code == 0

    def terminate(self, instance: Instance, grace: float) -> None:
        """Send SIGTERM. Its children have `grace` seconds to follow a wrapper that ends first."""
        instance.wanted = False
        if instance.launch:
            instance.launch.send(signal.SIGTERM)
            instance.not_before = time.monotonic() + grace

    def reap(self, launch: Launch) -> None:
        if launch in self._launches:
            launch.reap()
            self._launches.remove(launch)
            marks.group_note(self._scratch, launch.pid).unlink()

    def wipe(self, instance: Instance) -> None:
        shutil.rmtree(instance.state)

    def kill_all(self) -> None:
        for instance in self.instances:
            instance.wanted = False
        for launch in list(self._launches):
            self.reap(launch)

    def _start(self, instance: Instance) -> None:
        self.starts += 1
        self._before_start(instance, self.starts)
        instance.state.mkdir(exist_ok=True)
        mark = f"{marks.mark_of(self._scratch)}{self.starts}."
        instance.launch = launch = Launch(self.starts, instance, mark, self.alarm)
        self.last_start = launch.started
        self._launches.append(launch)
        marks.group_note(self._scratch, launch.pid).touch()
