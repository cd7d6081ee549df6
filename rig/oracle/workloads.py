"""What a pipeline must write for a feed. Memory grows with accounts, never with events."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, ClassVar

from rig.oracle.comparison import compare
from rig.oracle.feed import DISORDER_MS, Event, Feed
from rig.oracle.findings import Comparison
from rig.oracle.rows import Rows


class Workload(ABC):
    """A computation with a known answer. Subclass it to judge a pipeline's own logic."""

    name: ClassVar[str]
    columns: ClassVar[Mapping[str, type]]
    """The output's fields, each an `int`, `Decimal`, `float`, `bool` or `str`."""
    key: ClassVar[Sequence[str]]
    sums: ClassVar[Sequence[str]] = ()
    """The fields that grow when an event is counted twice."""
    updates: ClassVar[bool] = False
    """Whether later rows replace earlier ones of the same identity, so the output needs a key."""
    revises: ClassVar[bool] = False
    """Whether a store may show a row before it has its final value."""
    deletes: ClassVar[bool] = False
    """Whether its events update and delete rows of the input, which must then be a table."""

    @abstractmethod
    def expected(self, events: Iterable[Event]) -> Iterator[Mapping[str, Any]]:
        """Yield the output for these events, in any order."""

    def encode(self, event: Event) -> bytes | None:
        """The message that carries an event to the pipeline, or None if it deletes a row."""
        return event.json()

    def replaces(self, event: Event) -> Mapping[str, Any] | None:
        """The key of the input's row that the event updates or deletes, if it does."""
        return None

    def closing(self, feed: Feed, count: int) -> Iterable[Event]:
        """The events that end an input of `count`."""
        return feed.closing(count)

    def answer(self, feed: Feed, count: int) -> Iterator[Mapping[str, Any]]:
        """The output for `count` events and those that close them."""
        return self.expected(chain(feed.events(0, count), self.closing(feed, count)))

    def unfinished(self, closing_time: int) -> Mapping[str, int]:
        """The key fields of rows that may be absent, because no later event completes them."""
        return {}

    def judge(
        self, feed: Feed, count: int, observed: Rows, ignore: Sequence[str] = ()
    ) -> Comparison:
        """Compare output with the answer."""
        return compare(
            self.answer(feed, count),
            observed,
            self.key,
            ignore=ignore,
            sums=self.sums,
            may_lack=self.unfinished(feed.closing_time(count)),
        )


class Copy(Workload):
    """Every event, unchanged."""

    name = "copy"
    columns: ClassVar = {"id": int, "account": str, "amount": int, "ts": int}
    key = ("id",)

    def expected(self, events: Iterable[Event]) -> Iterator[Mapping[str, Any]]:
        for number, account, amount, ts in events:
            yield {"id": number, "account": account, "amount": amount, "ts": ts}


class RunningTotal(Workload):
    """For every event, the sum of its account's amounts up to and including it."""

    name = "running-total"
    columns: ClassVar = {"id": int, "account": str, "total": int}
    key = ("id",)
    sums = ("total",)

    def expected(self, events: Iterable[Event]) -> Iterator[Mapping[str, Any]]:
        totals: Counter[str] = Counter()
        for event in events:
            totals[event.account] += event.amount
            yield {"id": event.id, "account": event.account, "total": totals[event.account]}


class WindowSum(Workload):
    """The count and sum of each account's events in tumbling windows of event time."""

    name = "window-sum"
    columns: ClassVar = {"account": str, "window_start": int, "events": int, "total": int}
    key = ("account", "window_start")
    sums = ("events", "total")
    revises = True

    def __init__(self, window_ms: int = 10_000) -> None:
        self.window_ms = window_ms

    def expected(self, events: Iterable[Event]) -> Iterator[Mapping[str, Any]]:
        windows: dict[int, dict[str, dict[str, Any]]] = {}
        for _, account, amount, ts in events:
            start = ts - ts % self.window_ms
            if start not in windows:
                for old in [s for s in windows if s + self.window_ms + DISORDER_MS <= ts]:
                    yield from windows.pop(old).values()
                windows[start] = {}
            if row := windows[start].get(account):
                row["events"] += 1
                row["total"] += amount
            else:
                row = {"account": account, "window_start": start, "events": 1, "total": amount}
                windows[start][account] = row
        for rows in windows.values():
            yield from rows.values()

    def unfinished(self, closing_time: int) -> Mapping[str, int]:
        return {"window_start": closing_time - closing_time % self.window_ms}


class Latest(Workload):
    """The amount of each account's last event, in the order of the log."""

    name = "latest"
    columns: ClassVar = {"account": str, "amount": int}
    key = ("account",)
    updates = revises = True

    def closing(self, feed: Feed, count: int) -> Iterable[Event]:
        return ()  # They would overwrite the evidence.

    def expected(self, events: Iterable[Event]) -> Iterator[Mapping[str, Any]]:
        latest = {event.account: event.amount for event in events}
        for account, amount in latest.items():
            yield {"account": account, "amount": amount}


class Changes(Workload):
    """A copy of a table in which rows are inserted, updated, deleted and given other keys.

    Of each ten events, five insert a row. The next three update one, delete one and change the key
    of one, all from the ten before. The last two update one of the new rows, one after the other.
    """

    name = "changes"
    columns = Copy.columns
    key = ("id",)
    updates = revises = deletes = True

    def closing(self, feed: Feed, count: int) -> Iterable[Event]:
        return ()

    def encode(self, event: Event) -> bytes | None:
        _, new = self._ids(event)
        return None if new is None else event._replace(id=new).json()

    def replaces(self, event: Event) -> Mapping[str, Any] | None:
        old, _ = self._ids(event)
        return None if old is None else {"id": old}

    def expected(self, events: Iterable[Event]) -> Iterator[Mapping[str, Any]]:
        rows: dict[int, Event] = {}
        for event in events:
            old, new = self._ids(event)
            if old is not None:
                rows.pop(old, None)
            if new is not None:
                rows[new] = event._replace(id=new)
            for settled in [id for id in rows if id < event.id - 20]:
                yield rows.pop(settled)._asdict()
        yield from (row._asdict() for row in rows.values())

    def _ids(self, event: Event) -> tuple[int | None, int | None]:
        """The id of the row before the event, and after it."""
        place = event.id % 10
        first = event.id - place
        if place < 5 or event.id < 10:
            return None, event.id
        changes = {5: (first - 10, first - 10), 6: (first - 9, None), 7: (first - 8, event.id)}
        return changes.get(place, (first + 3, first + 3))


WORKLOADS: Mapping[str, Workload] = {
    workload.name: workload
    for workload in (Copy(), RunningTotal(), WindowSum(), Latest(), Changes())
}
