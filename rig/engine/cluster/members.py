"""The coordinator's view of its workers: who is there, and what they have reported."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, Literal

from rig.engine.cluster.job import TICK_SECONDS, Job
from rig.engine.cluster.link import Link, Listener
from rig.engine.cluster.messages import (
    Cancel,
    Deploy,
    Drained,
    Order,
    Register,
    Report,
    Superseded,
)
from rig.faults import Journal


class Restart(Exception):
    """The whole job must go back to a checkpoint. `errors` has each (node, message) to blame."""

    def __init__(self, reason: str, errors: list[tuple[str, str]] | None = None) -> None:
        self.reason = reason
        self.errors = errors or []


@dataclass
class Member:
    registration: Register
    state: Literal["running", "draining", "idle"] = "running"
    """A newcomer may still be running subtasks for the last coordinator."""
    silent_ticks: int = 0


class Members:
    """Every wait raises `Restart` if the running job loses a worker or a subtask."""

    def __init__(self, job: Job, journal: Journal, on_tick: Callable[[], None]) -> None:
        self.reports: defaultdict[str, dict[int, Any]] = defaultdict(dict)
        """By subject and then by subtask."""
        self._job = job
        self._journal = journal
        self._on_tick = on_tick
        self._inbox: SimpleQueue[tuple[Link, Any]] = SimpleQueue()
        self._members: dict[Link, Member] = {}
        self._newest: dict[int, int] = {}
        self._deployment: Deploy | None = None
        self._next_tick = 0.0
        self.listener = Listener(job.secret, lambda *arrival: self._inbox.put(arrival))

    def by_worker(self, field: str) -> dict[int, int]:
        registrations = (member.registration for member in self._members.values())
        return dict(sorted((found.worker, getattr(found, field)) for found in registrations))

    def drain(self, whole: bool = True) -> None:
        """Wait until every worker is idle and, if `whole`, until none is missing."""
        self._deployment = None
        while True:
            for link, member in self._members.items():
                if member.state == "running":
                    link.send(Cancel())
                    member.state = "draining"
            idle = sum(member.state == "idle" for member in self._members.values())
            if idle == (self._job.workers if whole else len(self._members)):
                return
            self._receive()

    def deploy(self, deployment: Deploy) -> None:
        self._deployment = deployment
        self.reports.clear()
        for link, member in self._members.items():
            link.send(deployment)
            member.state = "running"
        self._collect("open")

    def order(self, order: Order) -> list[Any]:
        """Return each subtask's answer."""
        for link in self._members:
            link.send(order)
        return self._collect(order.command)

    def pause(self, seconds: float, unless: Callable[[], bool] = lambda: False) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and not unless():
            self._receive(min(left, TICK_SECONDS))

    def _collect(self, about: str) -> list[Any]:
        assert self._deployment
        while len(self.reports[about]) < self._deployment.parallelism:
            self._receive()
        return list(self.reports.pop(about).values())

    def _receive(self, timeout: float = TICK_SECONDS) -> None:
        if time.monotonic() > self._next_tick:
            self._tick()
        with suppress(Empty):
            link, message = self._inbox.get(timeout=timeout)
            if isinstance(message, Register):
                self._register(link, message)
            elif member := self._members.get(link):
                member.silent_ticks = 0
                if message is None:
                    self._lose(link, "disconnected")
                elif isinstance(message, Drained):
                    member.state = "idle"
                elif isinstance(message, Report):
                    self._note(message)

    def _tick(self) -> None:
        # Silence is counted in our own ticks, so that our being frozen is not held against others.
        self._next_tick = time.monotonic() + TICK_SECONDS
        self._on_tick()
        for link, member in list(self._members.items()):
            member.silent_ticks += 1
            if member.silent_ticks > self._job.silence / TICK_SECONDS:
                self._lose(link, "silent")

    def _note(self, report: Report) -> None:
        current = self._deployment and report.attempt == self._deployment.attempt
        if report.about == "failed":
            self._journal.record("subtask_failed", subtask=report.subtask, errors=report.detail)
            if current:
                raise Restart("subtask_failed", report.detail)
        elif current:
            self.reports[report.about][report.subtask] = report.detail

    def _register(self, link: Link, registration: Register) -> None:
        worker = registration.worker
        if registration.born < self._newest.get(worker, 0):
            link.send(Superseded())
            return
        self._newest[worker] = registration.born
        previous = [old for old, m in self._members.items() if m.registration.worker == worker]
        self._members[link] = Member(registration)
        self._journal.record("registered", worker=worker, process_id=registration.pid)
        for old in previous:
            self._lose(old, "replaced")

    def _lose(self, link: Link, reason: str) -> None:
        link.close()
        member = self._members.pop(link)
        worker = member.registration.worker
        self._journal.record("worker_lost", worker=worker, reason=reason, state=member.state)
        if self._deployment:
            raise Restart("worker_lost")
