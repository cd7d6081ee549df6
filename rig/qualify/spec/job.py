"""What the pipeline is fed, and what it must write: a workload, or the user's own file."""

import pkgutil
import runpy
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from rig.adapters._input import Message
from rig.adapters._output import Shape
from rig.oracle import WORKLOADS, BadInput, Event, Feed, Row, Workload
from rig.qualify.spec.spec import Spec


class Job(ABC):
    name: str
    columns: Mapping[str, type]
    key: Sequence[str]
    partitions: int
    sums: Sequence[str] = ()
    updates = revises = False
    feed: Feed | None = None
    size: int | None = None
    """How many messages there are, unless they are endless."""
    answer: Sequence[bytes] = ()
    """For a file, the output of a run without faults."""
    last_identities: Sequence[bytes] = ()
    """For a file, the identities of the rows that a run without faults wrote last."""
    held_back = 0
    """About how many events wait for later ones before they have a row, as in a window."""
    idle_stretch = 0
    """One partition gets nothing during every other run of this many events."""
    flush_delay = 0.0
    """For a file, how many seconds the pipeline was seen to keep a partial batch."""
    values: Collection[str] = ()
    """Texts from the input, which must not end up in the name of a site."""

    def shape(self, spec: Spec) -> Shape:
        columns = {**self.columns, **{n: str for n in spec.ignore if n not in self.columns}}
        keyed = spec.keyed or self.updates or spec.claim == "effectively-once"
        return Shape(columns, self.key, keyed, spec.table)

    @abstractmethod
    def messages(self, start: int, stop: int) -> Iterable[Message]: ...

    @abstractmethod
    def closing(self, count: int) -> Iterable[Message]:
        """The messages that end the input after `count`."""

    @abstractmethod
    def aborted(self, count: int) -> Iterable[Message]:
        """Messages that would spoil the output if they were read after `count`."""

    @abstractmethod
    def expected(self, count: int, closed: bool) -> Iterable[Row]:
        """Every row that may be there after `count` messages."""

    def may_lack(self, count: int) -> dict[str, int]:
        return {}


class WorkloadJob(Job):
    feed: Feed

    def __init__(self, workload: Workload, seed: int) -> None:
        self.workload = workload
        self.name, self.columns, self.key = workload.name, workload.columns, workload.key
        self.sums, self.updates = workload.sums, workload.updates
        self.revises = workload.revises or workload.updates
        # A window closes every 40 events. Where rows are overwritten, accounts keep retiring, or
        # later input would hide every loss.
        drift = 3 if workload.updates else 0
        self.feed = Feed(seed, accounts=12, step_ms=250, idle_stretch=100, drift=drift)
        self.partitions, self.idle_stretch = self.feed.partitions, self.feed.idle_stretch
        if workload.revises and not workload.updates:
            self.held_back = self.feed.idle_stretch

    def messages(self, start: int, stop: int) -> Iterable[Message]:
        return map(self._message, self.feed.events(start, stop))

    def closing(self, count: int) -> Iterable[Message]:
        return map(self._message, self.workload.closing(self.feed, count))

    def aborted(self, count: int) -> Iterable[Message]:
        events = self.feed.events(count, count + 40)
        return (self._message(event._replace(id=-1 - event.id)) for event in events)

    def expected(self, count: int, closed: bool) -> Iterable[Row]:
        return self.workload.expected(self.events(0, count, closed))

    def may_lack(self, count: int) -> dict[str, int]:
        return dict(self.workload.unfinished(self.feed.closing_time(count)))

    def events(self, start: int, stop: int, closed: bool) -> Iterable[Event]:
        closing = self.workload.closing(self.feed, stop) if closed else ()
        return chain(self.feed.events(start, stop), closing)

    def _message(self, event: Event) -> Message:
        partition = self.feed.partition(event.account)
        return Message(self.workload.encode(event), event.account, partition)


def find_workload(given: str | Workload) -> Workload:
    """Take a built-in name, `module:Class` or `file.py:Class`."""
    if isinstance(given, Workload):
        return _checked(given)
    if given in WORKLOADS:
        return WORKLOADS[given]
    if ":" not in given:
        choices = ", ".join(WORKLOADS)
        raise BadInput(f"No workload is called {given!r}; choose from {choices}, or FILE.py:CLASS.")
    found = load(given)
    try:
        workload = found() if isinstance(found, type) else found
    except Exception as error:
        raise BadInput(f"Cannot load the workload {given}: {error!r}") from error
    if not isinstance(workload, Workload):
        raise BadInput(f"{given} is not a subclass of rig.oracle.Workload.")
    return _checked(workload)


def load(given: str) -> Any:
    """Take `module:NAME` or `file.py:NAME`."""
    where, _, name = given.rpartition(":")
    sys.path.append(str(Path.cwd()))
    try:
        return runpy.run_path(where)[name] if where.endswith(".py") else pkgutil.resolve_name(given)
    except Exception as error:
        raise BadInput(f"Cannot load {given}: {error!r}") from error


def _checked(workload: Workload) -> Workload:
    label = type(workload).__name__
    if absent := [name for name in ("name", "columns", "key") if not hasattr(workload, name)]:
        raise BadInput(f"The workload {label} must set `{absent[0]}`.")
    if not {*workload.columns.values()} <= {int, float, bool, str}:
        raise BadInput(f"Each of the columns of {label} must be int, float, bool or str.")
    if isinstance(workload.key, str) or not {*workload.key} <= {*workload.columns}:
        raise BadInput(f"The key of {label} must be a tuple of some of its columns.")
    return workload
