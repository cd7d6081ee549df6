"""One run of one check: its connector processes, its servers, and the story so far."""

import secrets
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any, NoReturn

import pytest

from rig.connector import Capabilities
from rig.connector.tracing import Line
from rig.contracts.launcher import ConnectorFailed, Instance, Launcher
from rig.contracts.matrix import NOT_RUN
from rig.faults.disk import Disk
from rig.faults.wire import Proxy, Tap
from rig.faults.wire import sequence as wire_sequence
from rig.servers.server import Namespace

NAMESPACES = pytest.StashKey[list[Namespace]]()
"""Those that the plugin has lent to a test."""
SEQUENCE = pytest.StashKey[wire_sequence.Sequence]()
"""Orders the requests that pass through all the proxies of a test."""
_LAUNCHER = pytest.StashKey[Launcher]()
PATIENCE = 0.75
"""The seconds after which a call is taken to be waiting for something that the rig holds."""
_LEAST_RESTARTS = 3


class Violation(Exception):
    """A connector has broken its promise."""


class Trial:
    def __init__(
        self,
        request: pytest.FixtureRequest,
        claim: Capabilities,
        records: Callable[[int], Sequence[Any]],
        deadline: float,
    ) -> None:
        self.claim = claim
        self.deadline = deadline
        self.test: pytest.Item = request.node
        self.config = request.config
        self.steps: list[str] = []
        self.fault: object = None
        """What was done to the connector in the case that is running, if anything."""
        self.rerun_options: list[str] = []
        self.patience = PATIENCE
        self.on_release: Callable[[], object] | None = None
        """Lets go of a request or a process that the rig holds, along with its locks."""
        self.trace_next: tuple[Line | None] | None = None
        """Has the next instance traced, and killed at the line if there is one."""
        self.instances: list[Instance] = []
        self.checkpoints: Iterator[int] = count(1)
        self.checkpoint_times: list[float] = []
        """When each checkpoint of the case that is running was saved."""
        self.cases_run = self.cases_pruned = 0
        self._disk: Disk | None = None
        self._records = records
        self._stock: list[Any] = []
        self._used = 0
        self._jobs = count(1)
        self._processes = count(1)

    @property
    def namespaces(self) -> list[Namespace]:
        return self.test.stash.get(NAMESPACES, [])

    @property
    def proxies(self) -> list[Proxy]:
        return [namespace.proxy for namespace in self.namespaces if namespace.proxy]

    @property
    def taps(self) -> list[Tap]:
        """All that faults can be aimed through."""
        return [*self.proxies, *([self._disk] if self._disk else [])]

    @contextmanager
    def tracing_files(self, disk: Disk) -> Iterator[None]:
        """Trace the file calls of each instance that is launched in the block."""
        self._disk = disk
        try:
            yield
        finally:
            self._disk = None

    def fresh(self, wanted: int) -> list[Any]:
        """Return records that this check has not had before."""
        self._used += wanted
        if len(self._stock) < self._used:
            size = max(self._used, 2 * len(self._stock))
            self._stock = list(self._records(size))
            if len(self._stock) != size:
                raise ValueError(f"records({size}) must return that many, not {len(self._stock)}.")
        return self._stock[self._used - wanted : self._used]

    def new_job(self) -> str:
        # Transaction ids can be server-wide, so a job's name must be unlike any other test's.
        stem = self.namespaces[0].name if self.namespaces else f"rig_{secrets.token_hex(4)}"
        return f"{stem}_{next(self._jobs):03}"

    def note(self, step: str) -> None:
        self.steps.append(step)

    def note_checkpoint(self) -> None:
        self.checkpoint_times.append(time.time())  # This is the clock of the proxies' logs.

    def not_run(self, reason: str) -> NoReturn:
        """Skip a check that applies, so that the summary calls the result partial."""
        pytest.skip(NOT_RUN + reason)

    def launch(self, create: Callable[[], object]) -> Instance:
        trace, self.trace_next = self.trace_next, None
        if sequence := self.test.stash.get(SEQUENCE, None):
            sequence.begin_process(next(self._processes))
        launcher = _launcher_of(self.test.getparent(pytest.Module) or self.test.session)
        instance = launcher.launch(create, bool(trace), trace[0] if trace else None)
        self.instances.append(instance)
        if self._disk:
            self.call(instance, "filter_calls", self._disk.attach(instance.pid))
        return instance

    def call(self, instance: Instance, method: str, *arguments: object) -> Any:
        instance.send(method, *arguments)
        deadline = time.monotonic() + self.patience + self.deadline
        while not instance.answered(self.patience):
            self.release()  # Each time, since a slow call may meet its fault late.
            if time.monotonic() > deadline:
                raise Violation(f"{method}() did not return within {self.deadline:g} s")
        return instance.receive(method)

    def kill(self, instance: Instance) -> None:
        """Send SIGKILL, and wait until the servers have dealt with all that the victim sent."""
        instance.kill()
        self.settle()

    def settle(self) -> None:
        for proxy in self.proxies:
            try:
                proxy.settle(PATIENCE)
            except TimeoutError:
                self.release()
                proxy.settle(self.deadline)

    def signal_all(self) -> None:
        """Kill every instance, from a proxy's thread."""
        for instance in list(self.instances):
            instance.signal(signal.SIGKILL)

    def release(self) -> None:
        """End whatever the rig holds up, since the connector may be waiting for it."""
        release, self.on_release = self.on_release, None
        if release:
            release()

    def restart_until_done[T](self, attempt: Callable[[], T], clean_up: Callable[[], object]) -> T:
        """Restart after each loud failure, as an engine would, until `attempt` gets through."""
        give_up = time.monotonic() + self.deadline / 6
        for failures in count(1):
            try:
                return attempt()
            except ConnectorFailed as failure:
                self.note(str(failure))
                if failures > _LEAST_RESTARTS and time.monotonic() > give_up:
                    problem = f"it fails {failures} times in a row, lastly because {failure}"
                    raise Violation(problem) from failure
                clean_up()
                if failures > 1:
                    self.release()
                if failures > 2:  # No fault of the rig's explains this one.
                    time.sleep(min(0.01 * 2**failures, 1))  # A dead attempt's lease may run out.
        raise AssertionError("unreachable")

    def eventually[T](self, problem: Callable[[], T], within: float) -> T:
        """Look until there is no problem or the time is up, and return the last sight."""
        deadline = time.monotonic() + within
        while (seen := problem()) and time.monotonic() < deadline:
            time.sleep(0.02)
        return seen

    @contextmanager
    def case(self) -> Iterator[None]:
        """Start a story of its own, and leave no process behind."""
        self.steps, self.fault, self.checkpoint_times = [], None, []
        try:
            yield
        finally:
            self.end_instances()

    def end_instances(self) -> None:
        self.on_release = None
        while self.instances:
            self.instances.pop().kill()


def _launcher_of(module: pytest.Collector) -> Launcher:
    """One for each test file, since a fork pays for every driver that its parent has loaded."""

    def close() -> None:
        module.stash[_LAUNCHER].close()
        del module.stash[_LAUNCHER]

    if _LAUNCHER not in module.stash:
        module.stash[_LAUNCHER] = Launcher()
        module.addfinalizer(close)
    return module.stash[_LAUNCHER]
