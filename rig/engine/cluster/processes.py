"""Runs a job's coordinator and workers as child processes, and aims faults at them."""

import pickle
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Self

import cloudpickle

from rig.engine.cluster.job import Job
from rig.engine.cluster.store import Store
from rig.faults import Fault, wait_for
from rig.faults.processes import FaultNotProven, Process

type Node = Process["subprocess.Popen[bytes]"]


class Cluster:
    """The processes are `coordinator`, `worker-0`, `worker-1` and so on. None restarts by itself.

    Entering starts them all, each with its `faults` armed. Each first calls `prelude`.
    """

    def __init__(
        self,
        job: Job,
        faults: Mapping[str, Iterable[Fault]] | None = None,
        prelude: Callable[[], None] | None = None,
    ) -> None:
        self.job = job
        self.journal = job.journal()
        self.names = ["coordinator", *(f"worker-{index}" for index in range(job.workers))]
        self._faults = {self._known(name): armed for name, armed in (faults or {}).items()}
        self._prelude = prelude
        self._started: list[Node] = []

    def __enter__(self) -> Self:
        Store.create(self.job.directory)
        try:
            for name in self.names:
                self.start(name, *self._faults.get(name, ()))
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getitem__(self, name: str) -> Node:
        """The latest process to be started under this name."""
        return {process.name: process for process in self._started}[self._known(name)]

    def start(self, name: str, *faults: Fault) -> Node:
        """Start a process. If its predecessor is still alive, that one becomes a zombie."""
        self._known(name, faults)
        orders = pickle.dumps(sys.path) + cloudpickle.dumps((self.job, self._prelude, faults))
        with (self.job.directory / f"{name}.log").open("ab") as log:
            popen = subprocess.Popen(
                [sys.executable, "-u", "-m", "rig.engine.cluster", name],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                # If we die while it is frozen, its group is orphaned, and the kernel hangs it up.
                process_group=0,
            )
        for old in [p for p in self._started if p.name == name and p.exit_code is not None]:
            _reap(old)
            self._started.remove(old)
        self._started.append(process := Process(name, popen, self.journal))
        self.journal.record("started", process=name, process_id=process.pid)
        self._send(process, orders)
        return process

    def revive(self) -> list[str]:
        """Start afresh each process that has ended, and return their names."""
        return [self.start(name).name for name in self.names if self[name].exit_code is not None]

    def arm(self, name: str, fault: Fault, timeout: float = 60) -> Fault:
        """Return once the process has armed the fault."""
        process, since = self[self._known(name, [fault])], len(self.journal.events)
        self._send(process, pickle.dumps(fault))

        def armed() -> bool:
            ended = process.exit_code is not None
            if (found := bool(self.journal.find("armed", since, id=fault.id))) or not ended:
                return found
            raise FaultNotProven(f"{name} ended before it could arm {fault}.")

        wait_for(armed, f"{name} to arm {fault}", timeout)
        return fault

    def rescale(self, parallelism: int) -> None:
        self.job = replace(self.job, parallelism=parallelism)
        self._send(self["coordinator"], pickle.dumps(parallelism))

    def close(self) -> None:
        """SIGKILL every process. Another cluster can carry on from the job's directory."""
        for process in self._started:
            process.popen.kill()
        for process in self._started:
            _reap(process)

    def _send(self, process: Node, data: bytes) -> None:
        assert process.popen.stdin
        with suppress(BrokenPipeError):  # Its exit code tells the story.
            process.popen.stdin.write(data)
            process.popen.stdin.flush()

    def _known(self, name: str, faults: Iterable[Fault] = ()) -> str:
        if name not in self.names:
            raise LookupError(
                f"No process is called {name!r}; choose from {', '.join(self.names)}."
            )
        for fault in faults:
            if fault.target.startswith("coordinator.") != (name == "coordinator"):
                raise ValueError(f"{name} never reaches {fault.target}; aim at another process.")
        return name


def _reap(process: Node) -> None:
    with suppress(BrokenPipeError), process.popen:
        pass
