"""A run that may last for days: it keeps the input in step, and notes its progress as it waits."""

import time
from collections.abc import Callable, Mapping
from random import Random
from typing import TypeVar

from rig.connector import CommittingSink
from rig.engine.cluster.processes import Cluster
from rig.faults import Journal
from rig.qualify.record.folder import Folder
from rig.qualify.record.history import Sample
from rig.qualify.scenarios import Run
from rig.qualify.scenarios.feeder import EventFeeder
from rig.servers import Namespace

_T = TypeVar("_T")
_BACKLOG_SECONDS = 5
"""The input waits for a job that is this far behind."""
_SAMPLE_SECONDS = 1


class Soak(Run):
    WATCHED_CHECKPOINTS = 3

    def __init__(
        self,
        cluster: Cluster,
        namespaces: Mapping[str, Namespace],
        sink: CommittingSink,
        feeder: EventFeeder,
        folder: Folder,
        timeout: float,
    ) -> None:
        super().__init__(cluster, namespaces["kafka"], sink, timeout)
        self.namespaces = namespaces
        self.random = Random(folder.setup.seed)
        self._feeder, self._folder = feeder, folder
        # A reader of its own, as the scripts count on theirs to remember.
        self._news = Journal(self.journal.path)
        self._first_time = next(feeder.feed.events(0, 1)).ts
        self._settled = 0
        self._committed = 0
        self._refused: set[tuple[int, int]] = set()
        self._sampled_at = 0.0

    @property
    def in_flight(self) -> int:
        """About how many events have been fed whose output is not yet confirmed."""
        return self._feeder.count - self._settled

    def a_worker(self) -> str:
        return self.random.choice(self.cluster.names[1:])

    def idle(self, seconds: float, unless: Callable[[], bool] = lambda: False) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0 and not unless():
            self._attend()
            time.sleep(min(left, 0.05))

    def watch(self) -> None:
        """Leave the requests of a few undisturbed checkpoints in the proxies' logs."""
        self.forget()
        self.progress(self.WATCHED_CHECKPOINTS + 1)

    def forget(self) -> None:
        self.journal.forget()
        for namespace in self.namespaces.values():
            if namespace.proxy:
                namespace.proxy.clear()

    def until(self, condition: Callable[[], _T | None], what: str) -> _T:
        def attended() -> _T | None:
            self._attend()
            return condition()

        return super().until(attended, what)

    def sample(self) -> None:
        self._sampled_at = self._folder.now()
        self._folder.record(Sample(self._sampled_at, self._feeder.count, self._committed))

    def _attend(self) -> None:
        for event in self._news.forget():
            match event:
                case {"kind": "completed", "records": records}:
                    self._committed += records
                case {"kind": "refused", "checkpoint": checkpoint, "subtask": subtask}:
                    if (checkpoint, subtask) not in self._refused:
                        self._committed -= event["records"]
                    self._refused.add((checkpoint, subtask))
                case {"kind": "confirmed", "watermark": watermark}:
                    self._refused.clear()
                    passed = (watermark - self._first_time) // self._feeder.feed.step_ms
                    self._settled = max(self._settled, passed)
        self._feeder.check()
        self._feeder.limit = self._settled + int(_BACKLOG_SECONDS * self._feeder.rate)
        if self._folder.now() > self._sampled_at + _SAMPLE_SECONDS:
            self.sample()
