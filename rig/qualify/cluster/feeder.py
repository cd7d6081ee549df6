"""The input of a job on the reference engine."""

from collections.abc import Iterable, Iterator

from rig.adapters._input import BaseInput, Message
from rig.oracle import DISORDER_MS, Event, Feed
from rig.qualify.pipeline.feeder import Feeder


class EventFeeder(Feeder):
    def __init__(self, input: BaseInput, feed: Feed, rate: int) -> None:
        super().__init__(input, lambda start, stop: self._encode(feed.events(start, stop)))
        self.feed, self.rate = feed, rate

    def close_windows(self) -> int:
        """End the input, and return a watermark that only its last events can bring about."""
        self.finish(lambda count: self._encode(self.feed.closing(count)))
        return self.feed.closing_time(self.count) - DISORDER_MS - 1

    def _encode(self, events: Iterable[Event]) -> Iterator[Message]:
        partition = self.feed.partition
        return (Message(event.json(), event.account, partition(event.account)) for event in events)
