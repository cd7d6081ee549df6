"""Runs the instances of a pipeline, and starts each again whenever it dies."""

import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

from rig.faults.processes import FaultNotProven
from rig.oracle import BadInput
from rig.qualify import guardian
from rig.qualify.log import Log
from rig.servers import Unavailable, as_argument

_PLACEHOLDER = re.compile(r"(?<!\$)\{(RIG_\w+)\}")


def expand(command: Sequence[str], variables: Mapping[str, str]) -> list[str]:
    def value(found: re.Match[str]) -> str:
        if found[1] not in variables:
            known = ", ".join(sorted(name for name in variables if name.startswith("RIG_")))
            raise BadInput(f"The command has {found[0]}, but there are only {known}.")
        try:
            return as_argument(variables[found[1]], variables)
        except Unavailable as error:
            raise BadInput(f"The command has {found[0]}. {error}") from None

    return [_PLACEHOLDER.sub(value, word) for word in command]


class Launch:
    """One run of the command, with everything that it starts."""

    def __init__(self, command: Sequence[str], variables: Mapping[str, str], log: Log) -> None:
        self.started = time.time()
        self.signalled = False
        self._mark = variables[guardian.MARK]
        try:
            self._popen = subprocess.Popen(
                expand(command, variables),
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise ChildProcessError(f"Cannot run {command[0]!r}: {error.strerror}.") from error
        self.pid = self._popen.pid
        self._born = psutil.Process(self.pid).create_time()
        assert self._popen.stdout
        log.follow(self._popen.stdout)

    @property
    def exit_code(self) -> int | None:
        return self._popen.poll()

    @property
    def frozen(self) -> bool:
        return self.exit_code is None and psutil.Process(self.pid).status() == psutil.STATUS_STOPPED

    @property
    def gone(self) -> bool:
        """Whether its children have ended too."""
        return self.exit_code is not None and not guardian.marked(self._mark, self._born)

    def send(self, number: signal.Signals) -> None:
        self.signalled = True
        guardian.signal_group(self.pid, number)
        for process in guardian.marked(self._mark, self._born):
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                if os.getpgid(process.pid) != self.pid:
                    process.send_signal(number)

    def kill(self) -> None:
        """Raises FaultNotProven unless it is the SIGKILL that ends it."""
        ended = self.exit_code is not None
        self.signalled = True
        if self.reap() != -signal.SIGKILL or ended:
            raise FaultNotProven(f"it had already ended, with code {self.exit_code}")

    def reap(self) -> int:
        guardian.signal_group(self.pid, signal.SIGKILL)
        guardian.kill_marked(self._mark, self._born)
        return self._popen.wait()


@dataclass
class Instance:
    number: int
    variables: Mapping[str, str]
    state: Path
    log: Log
    launch: Launch | None = None
    wanted: bool = True
    """Whether it is to be started when it is down."""
    not_before: float = 0.0

    @property
    def up(self) -> bool:
        return self.launch is not None and self.launch.exit_code is None


class Supervisor:
    """Works only inside `tend`. `when_all_down` is called before a start with none running."""

    def __init__(
        self,
        command: Sequence[str],
        variables: Sequence[Mapping[str, str]],
        logs: Sequence[Log],
        when_all_down: Callable[[], None],
    ) -> None:
        self._command, self._when_all_down = command, when_all_down
        self._token = secrets.token_hex(8)
        self._scratch = Path(tempfile.gettempdir(), f"rig-state-{self._token}")
        self._launches: list[Launch] = []
        self.instances = [
            Instance(number, own, self._scratch / str(number), log)
            for number, (own, log) in enumerate(zip(variables, logs, strict=True))
        ]
        self.starts = 0
        self.last_start = 0.0
        self.exits: list[int] = []
        """The codes with which it has ended by itself. Clear it at each sign of progress."""

    def __enter__(self) -> Self:
        self._guardian = subprocess.Popen(
            [sys.executable, "-P", guardian.__file__, self._token, self._scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            bufsize=0,
        )
        self._scratch.mkdir(mode=0o700)
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill_all()
        self._guardian.communicate()
        for instance in self.instances:
            instance.log.close()

    def tend(self) -> None:
        for instance in self.instances:
            if (launch := instance.launch) and not instance.up:
                if launch.signalled and not launch.gone and instance.not_before > time.monotonic():
                    continue  # A wrapper has gone, and its child is still shutting down.
                self.bury(launch)
                instance.launch, instance.not_before = None, 0
                instance.log.remark(f"It ended with code {launch.exit_code}.")
                if not launch.signalled:
                    self.exits.append(launch.exit_code or 0)
                    instance.not_before = time.monotonic() + min(0.2 * (len(self.exits) - 1), 2)
        for instance in self.instances:
            if instance.wanted and not instance.launch and time.monotonic() >= instance.not_before:
                self._start(instance)

    def terminate(self, instance: Instance, grace: float) -> None:
        """Send SIGTERM. Its children have `grace` seconds to follow a wrapper that ends first."""
        if instance.launch:
            instance.launch.send(signal.SIGTERM)
            instance.not_before = time.monotonic() + grace

    def bury(self, launch: Launch) -> None:
        launch.reap()
        if launch in self._launches:
            self._launches.remove(launch)
            self._tell_guardian(launch)

    def wipe(self, instance: Instance) -> None:
        shutil.rmtree(instance.state)

    def kill_all(self) -> None:
        for instance in self.instances:
            instance.wanted = False
        for launch in list(self._launches):
            launch.signalled = True
            self.bury(launch)

    def _start(self, instance: Instance) -> None:
        if self.starts and not any(other.up for other in self.instances):
            self._when_all_down()
        instance.state.mkdir(exist_ok=True)
        self.starts += 1
        variables = {
            **instance.variables,
            "RIG_INSTANCE": str(instance.number),
            "RIG_STATE_DIR": str(instance.state),
            guardian.MARK: f"{self._token}-{self.starts}.",
        }
        instance.launch = Launch(self._command, variables, instance.log)
        self.last_start = instance.launch.started
        self._launches.append(instance.launch)
        self._tell_guardian(instance.launch)

    def _tell_guardian(self, launch: Launch) -> None:
        assert self._guardian.stdin
        self._guardian.stdin.write(b"%d\n" % launch.pid)
