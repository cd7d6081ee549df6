"""A worker follows the latest coordinator, and runs the subtasks that it is given."""

import os
import pickle
import time
from contextlib import closing, suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any

from rig.engine.cluster.job import HEARTBEAT_SECONDS, TICK_SECONDS, Job
from rig.engine.cluster.link import Link, Listener
from rig.engine.cluster.messages import (
    Cancel,
    Deploy,
    Drained,
    Heartbeat,
    Order,
    Register,
    Superseded,
)
from rig.engine.cluster.slot import Slot
from rig.engine.cluster.store import Store
from rig.engine.subtask import Shipment
from rig.faults import FaultPlan

_DRAIN_SECONDS = 60


class Worker:
    def __init__(self, job: Job, index: int, faults: FaultPlan) -> None:
        self._job = job
        self._index = index
        self._faults = faults
        self._born = time.monotonic_ns()
        self._inbox: SimpleQueue[tuple[Link, Any]] = SimpleQueue()
        self._stopping = Event()
        self._leader: Link | None = None
        self._term = 0
        self._slots: dict[tuple[int, int], Slot] = {}
        """By attempt and subtask."""
        self._peers: dict[int, Link] = {}

    def run(self) -> None:
        Thread(target=self._beat, daemon=True).start()
        with closing(Listener(self._job.secret, self._unload)) as listener:
            try:
                while not self._stopping.is_set():
                    with suppress(Empty):
                        link, message = self._inbox.get(timeout=TICK_SECONDS)
                        if link is self._leader:
                            self._handle(link, message)
                        continue
                    self._follow_the_leader(listener.port)
            finally:
                self._stopping.set()
                self._leave()

    def stop(self) -> None:
        self._stopping.set()

    def _beat(self) -> None:
        while not self._stopping.wait(HEARTBEAT_SECONDS):
            if leader := self._leader:
                leader.send(Heartbeat())

    def _follow_the_leader(self, port: int) -> None:
        latest = Store.leader(self._job.directory)
        if latest and (self._leader is None or latest.term > self._term):
            self._leave()
            link = Link(latest.port, self._job.secret, lambda *arrival: self._inbox.put(arrival))
            link.send(Register(self._index, self._born, os.getpid(), port))
            self._leader, self._term = link, latest.term

    def _leave(self) -> None:
        if self._leader:
            self._leader.close()
        self._leader = None
        self._drain()

    def _handle(self, leader: Link, message: Any) -> None:
        match message:
            case Deploy():
                self._deploy(leader, message)
            case Order():
                for slot in self._slots.values():
                    slot.inbox.put(message)
            case Cancel():
                self._drain()
                leader.send(Drained())
            case Superseded():
                self._job.journal(f"worker-{self._index}").record("superseded")
                self.stop()
            case None:
                self._leave()

    def _deploy(self, leader: Link, deployment: Deploy) -> None:
        job, attempt = self._job, deployment.attempt
        # A peer's death is the coordinator's to notice.
        self._peers = {
            worker: Link(port, job.secret, lambda link, message: None)
            for worker, port in deployment.ports.items()
        }
        ship = partial(self._ship, self._peers, attempt)
        for index in range(self._index, deployment.parallelism, job.workers):
            slot = Slot(job, deployment, index, leader.send, ship, self._faults.reach)
            self._slots[attempt, index] = slot
            slot.thread.start()

    def _drain(self) -> None:
        if self._slots:
            self._faults.reach("worker.before_drain")
        slots, self._slots = self._slots.values(), {}
        for slot in slots:
            slot.inbox.put(Cancel())
        for slot in slots:
            # One that hangs is left as a zombie, which the store fences.
            slot.thread.join(_DRAIN_SECONDS)
        while self._peers:
            self._peers.popitem()[1].close()

    def _ship(self, peers: dict[int, Link], attempt: int, subtask: int, shipment: Shipment) -> None:
        # Pickled apart, so that a record that cannot be read fails its subtask and not the link.
        peers[subtask % self._job.workers].send(((attempt, subtask), pickle.dumps(shipment)))

    def _unload(self, link: Link, message: tuple[tuple[int, int], bytes] | None) -> None:
        if message and (slot := self._slots.get(message[0])):
            slot.inbox.put(message[1])
