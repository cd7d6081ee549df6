"""What the pipeline is fed, and what it must write: a workload, or the user's own files."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from rig.adapters._input import Feeding, Message
from rig.adapters._output import Shape
from rig.oracle import Event, Feed, Row, Workload
from rig.oracle.messages import column_types
from rig.oracle.tables import match
from rig.qualify.record.result import Judged
from rig.qualify.spec.ends import OutputSpec
from rig.qualify.spec.loading import Codec
from rig.qualify.spec.spec import Spec

if TYPE_CHECKING:
    from rig.qualify.pipeline.fingerprint import Fingerprint
    from rig.qualify.pipeline.unjudged import Place

_MOST_REMEMBERED_ROWS = 50_000
_FIRST_MESSAGES = 100
_LANDMARK_EVENT = 4
"""No workload changes this one's row later."""


@dataclass
class Learnt:
    """What a run without faults has shown of one output."""

    rows: int
    last_identities: Sequence[bytes]
    """Those of the rows that were written last."""
    revises: bool
    deletes: bool


@dataclass
class Lessons:
    """What the runs without faults have shown. Only a user's own input needs them."""

    outputs: Sequence[Learnt] = ()
    flush_delay: float = 0.0
    """How many seconds the pipeline was seen to keep a partial batch."""
    unjudged: Mapping[Place, Fingerprint] = field(default_factory=dict)
    """The other places that it fills with the same rows of the input each time."""


class LastPartition(NamedTuple):
    """Of the partitions that get any of the first messages, the last to do so."""

    number: int
    after: int
    """How many messages come before its first."""


class Job(ABC):
    name: str
    columns: Mapping[str, type]
    """Those of an output that the rig defines."""
    feedings: Sequence[Feeding]
    """One for each input."""
    key: Sequence[str] = ()
    sums: Sequence[str] = ()
    updates = revises = deletes = False
    feed: Feed | None = None
    size: int | None = None
    """How many messages there are, unless they are endless."""
    held_back = 0
    """About how many events wait for later ones before they have a row, as in a window."""
    idle_stretch = 0
    """One partition gets nothing during every other run of this many events."""
    order_by: Sequence[str] = ()
    """The columns within whose values the input has an order."""
    values: Collection[str] = ()
    """Texts from the input, which must not end up in the name of a site."""
    landmark: object = None
    """A value that only one of the first messages has. Whoever is sent it reads from the start."""
    notes: Sequence[str] = ()
    lessons = Lessons()

    @property
    def is_large(self) -> bool:
        """Whether a trial must do without remembering each row."""
        return (self.size or 0) > _MOST_REMEMBERED_ROWS

    def shape(self, output: OutputSpec) -> Shape:
        key = [match(name, list(self.columns)) or name for name in output.key or self.key]
        columns = {**self.columns, **{n: str for n in output.ignore if n not in self.columns}}
        keyed = output.keyed or self.updates or output.claim == "effectively-once"
        return Shape(
            columns, key, keyed, output.table, output.name, output.query, bool(output.ordered)
        )

    def judged(self, outputs: Sequence[OutputSpec]) -> list[Judged]:
        """How each output is compared, by what is known so far."""
        learnt = self.lessons.outputs or [Learnt(0, (), False, False)] * len(outputs)
        return [self._judged(*pair) for pair in zip(outputs, learnt, strict=True)]

    @abstractmethod
    def messages(self, start: int, stop: int) -> Iterable[Message]: ...

    @abstractmethod
    def aborted(self, count: int) -> Iterable[Message]:
        """Messages that would spoil the output if they were read after `count`."""

    def closing(self, count: int) -> Iterable[Message]:
        """The messages that end an endless input after `count`."""
        return ()

    def may_lack(self, count: int) -> dict[str, int]:
        return {}

    def last_partition(self) -> LastPartition:
        firsts: dict[int, int] = {}
        for place in range(min(self.size or _FIRST_MESSAGES, _FIRST_MESSAGES)):
            for message in self.messages(place, place + 1):
                firsts.setdefault(message.partition, place)
        return LastPartition(*firsts.popitem())

    def _judged(self, output: OutputSpec, learnt: Learnt) -> Judged:
        shape = self.shape(output)
        # A workload's rows have columns that the output need not have been asked for.
        unpicked = [
            n for n in self.columns if self.feed and output.columns and n not in output.columns
        ]
        order_by = [output.ordered] if isinstance(output.ordered, str) else list(self.order_by)
        return Judged(
            name=str(output),
            claim=output.claim,
            key=list(shape.key),
            ignore=[*output.ignore, *unpicked],
            keyed=shape.keyed,
            revises=self.revises or learnt.revises or (shape.keyed and not self.feed),
            deletes=self.deletes or learnt.deletes,
            order_by=order_by if output.ordered else None,
        )


class WorkloadJob(Job):
    """Several inputs share the events between them, by their partition."""

    feed: Feed
    order_by = ("account",)

    def __init__(self, workload: Workload, spec: Spec) -> None:
        self.workload = workload
        self.name, self.columns, self.key = workload.name, workload.columns, workload.key
        self.sums, self.updates, self.deletes = workload.sums, workload.updates, workload.deletes
        self.revises = workload.revises or workload.updates
        # A window closes every 40 events. Where rows are overwritten, accounts keep retiring, or
        # later input would hide every loss.
        drift = 3 if workload.updates else 0
        self.feed = Feed(spec.seed, accounts=12, step_ms=250, idle_stretch=100, drift=drift)
        if workload.deletes:  # Any event may change any row, so they all have one order.
            self.feed = replace(self.feed, partitions=1, idle_stretch=0)
        self.idle_stretch = self.feed.idle_stretch
        if workload.revises and not workload.updates:
            self.held_back = self.feed.idle_stretch
        first = list(self.feed.events(0, _LANDMARK_EVENT + 1))
        self.landmark = first[-1].ts
        columns = column_types(filter(None, map(workload.encode, first)))
        key = ["id"] if "id" in columns else []
        self.feedings = [
            Feeding(self.feed.partitions, Shape(columns, key, bool(key), source.table, source.name))
            for source in spec.sources
        ]
        self._codecs = [source.codec for source in spec.sources]
        self._directory = spec.directory
        self._loaded: dict[str, Codec] = {}

    def messages(self, start: int, stop: int) -> Iterable[Message]:
        return map(self._message, self.feed.events(start, stop))

    def closing(self, count: int) -> Iterable[Message]:
        return map(self._message, self.workload.closing(self.feed, count))

    def aborted(self, count: int) -> Iterable[Message]:
        events = self.feed.events(count, count + 40)
        return (self._message(event._replace(id=-1 - event.id)) for event in events)

    def expected(self, count: int, closed: bool) -> Iterable[Row]:
        """Every row that may be there after `count` messages."""
        return self.workload.expected(self.events(0, count, closed))

    def may_lack(self, count: int) -> dict[str, int]:
        return dict(self.workload.unfinished(self.feed.closing_time(count)))

    def events(self, start: int, stop: int, closed: bool) -> Iterable[Event]:
        closing = self.workload.closing(self.feed, stop) if closed else ()
        return chain(self.feed.events(start, stop), closing)

    def _message(self, event: Event) -> Message:
        partition, value = self.feed.partition(event.account), self.workload.encode(event)
        input = partition % len(self.feedings)
        if value and (codec := self._codecs[input]):
            if codec not in self._loaded:  # Not before, since a codec may not survive pickling.
                self._loaded[codec] = Codec(codec, self._directory, "encode")
            value = self._loaded[codec].encode(value)
        return Message(value, event.account, partition, self.workload.replaces(event), input)
