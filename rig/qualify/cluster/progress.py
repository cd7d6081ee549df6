"""How far a job has got, by its journal."""

from collections.abc import Iterable

from rig.faults import Event
from rig.oracle import Feed


class Progress:
    def __init__(self, feed: Feed) -> None:
        self.settled = 0
        """About how many input events have had their output confirmed."""
        self.committed = 0
        """The rows of completed checkpoints, less those whose transactions were lost."""
        self._first_time, self._step_ms = next(feed.events(0, 1)).ts, feed.step_ms
        self._refused: set[tuple[int, int]] = set()

    def follow(self, events: Iterable[Event]) -> None:
        for event in events:
            match event:
                case {"kind": "completed", "records": records}:
                    self.committed += records
                case {"kind": "refused", "checkpoint": checkpoint, "subtask": subtask}:
                    # Each new coordinator is refused the same transaction again.
                    if (checkpoint, subtask) not in self._refused:
                        self.committed -= event["records"]
                    self._refused.add((checkpoint, subtask))
                case {"kind": "confirmed", "watermark": watermark}:
                    self._refused.clear()
                    passed = (watermark - self._first_time) // self._step_ms
                    self.settled = max(self.settled, passed)
