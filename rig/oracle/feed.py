"""Seeded input. Each event is a function of its id, so any stretch can be made again."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

DISORDER_MS = 1500
"""No event's time is further than this behind that of an earlier event."""

_START_MS = 1_700_000_000_000
_CLOSING_GAP_MS = 3_600_000
_WORD = 2**64 - 1
_PREFIX = "account-"


class Event(NamedTuple):
    id: int
    account: str
    amount: int
    ts: int

    def json(self) -> bytes:
        return ('{"id":%d,"account":"%s","amount":%d,"ts":%d}' % self).encode()  # noqa: UP031


@dataclass(frozen=True, slots=True)
class Feed:
    """An endless stream of events whose time advances, a little out of order."""

    seed: int = 0
    accounts: int = 20
    partitions: int = 4
    step_ms: int = 10
    """How far event time advances with each event."""
    idle_stretch: int = 0
    """The last partition gets nothing during every other run of this many events."""
    drift: int = 0
    """One account retires for good, and a new one opens, each time this many events have passed."""

    def __post_init__(self) -> None:
        if not 1 <= self.partitions <= self.accounts:
            raise ValueError("A feed needs a partition, and an account for each partition.")

    def events(self, start: int, stop: int) -> Iterator[Event]:
        """The events with ids from `start` up to, but not including, `stop`."""
        accounts, partitions, step, drift = self.accounts, self.partitions, self.step_ms, self.drift
        stretch = self.idle_stretch if partitions > 1 else 0
        for number in range(start, stop):
            # SplitMix64, so that neighbouring ids and seeds give unrelated events.
            bits = ((self.seed << 40) + number + 1) * 0x9E3779B97F4A7C15 & _WORD
            bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & _WORD
            bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & _WORD
            bits ^= bits >> 31
            account = bits % accounts + (number // drift if drift else 0)
            if stretch and number // stretch % 2 and account % partitions == partitions - 1:
                account -= 1
            # Never zero, so that counting an event twice or not at all changes every sum.
            amount = (bits >> 24) % 1000 + 1
            ts = _START_MS + number * step - (bits >> 44) % (DISORDER_MS + 1)
            yield Event(number, f"{_PREFIX}{account}", amount, ts)

    def closing(self, count: int) -> Iterator[Event]:
        """One event for each account, late enough to close the windows of the first `count`."""
        ts = self.closing_time(count)
        return (Event(count + n, f"{_PREFIX}{n}", 1, ts) for n in range(self.accounts))

    def closing_time(self, count: int) -> int:
        return _START_MS + count * self.step_ms + _CLOSING_GAP_MS

    def complete(self, count: int) -> Iterator[Event]:
        """The whole input of a run: `count` events, and then those that close it."""
        return chain(self.events(0, count), self.closing(count))

    def partition(self, account: str) -> int:
        return int(account.removeprefix(_PREFIX)) % self.partitions
