"""One ordered history of a run, which all of its processes append to."""

import json
import os
import time
from pathlib import Path
from typing import Any

from rig.waiting import wait_for

_START = b'{"kind": '

type Event = dict[str, Any]
"""Has `kind`, `time`, the `by` and `pid` of its writer, `version`, and the fields of its kind."""


def select(events: list[Event], kind: str, **fields: Any) -> list[Event]:
    """Return the events of a kind whose fields equal, or satisfy, those given."""
    return [
        event
        for event in events
        if event["kind"] == kind
        and all(
            name in event and (wanted(event[name]) if callable(wanted) else event[name] == wanted)
            for name, wanted in fields.items()
        )
    ]


class Journal:
    """A JSON Lines file. An event is in it, and survives SIGKILL, once `record` returns."""

    def __init__(self, path: Path, by: str = "rig") -> None:
        self.path = path
        self._by = by
        self._events: list[Event] = []
        self._offset = 0

    def record(self, kind: str, **fields: Any) -> None:
        origin = {"time": time.time(), "by": self._by, "pid": os.getpid(), "version": 1}
        # One write in append mode, so that the lines of different processes never mix.
        with self.path.open("ab", buffering=0) as file:
            file.write(json.dumps({"kind": kind, **fields, **origin}).encode() + b"\n")

    @property
    def events(self) -> list[Event]:
        """Everything recorded so far. Read it from one thread only."""
        if self.path.exists():
            with self.path.open("rb") as file:
                file.seek(self._offset)
                # A write can be seen half done. The rest of it must not pass for a line.
                *lines, _ = file.read().split(b"\n")
            self._offset += sum(len(line) + 1 for line in lines)
            # SIGKILL can also end a write half way, and the next event then shares its line.
            self._events += (json.loads(line[line.rfind(_START) :]) for line in lines)
        return self._events

    def forget(self) -> list[Event]:
        """Return `events` and start them afresh, so that a long run does not fill memory."""
        events, self._events = self.events, []
        return events

    def find(self, kind: str, since: int = 0, **fields: Any) -> list[Event]:
        """As `select`, passing over the first `since` events."""
        return select(self.events[since:], kind, **fields)

    def wait(self, kind: str, since: int = 0, timeout: float = 60, **fields: Any) -> Event:
        what = f"a {kind!r} event" + (f" with {fields}" if fields else "")
        return wait_for(lambda: self.find(kind, since, **fields), what, timeout)[0]
