"""The two-phase choreography, shared by the suites, the local runtime and the workers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from rig.connector.base import CommittingSink, Context, Json, through_json


class Committer:
    """Drives a `CommittingSink`, and holds the handles that belong in each checkpoint.

    `reach` is told the name of each step as it passes, which is where faults are aimed.
    """

    def __init__(
        self, sink: CommittingSink, reach: Callable[[str], None] = lambda point: None
    ) -> None:
        self.sink = sink
        self._reach = reach
        self._handles: dict[int, Json] = {}

    @property
    def pending(self) -> dict[int, Json]:
        """The handles that are prepared and not yet settled, by checkpoint, oldest first."""
        return dict(self._handles)

    def open(self, context: Context, restored: Iterable[Json] = ()) -> None:
        """Open the sink, then commit the handles that the restored checkpoint held."""
        handles = tuple(restored)
        self.sink.open(replace(context, pending=handles))
        for handle in handles:
            self.sink.commit(handle)

    def write(self, records: Sequence[Any]) -> None:
        self.sink.write(records)

    def prepare(self, checkpoint: int) -> Json:
        """Stage everything written since the last checkpoint, and return its handle, if any."""
        self._reach("sink.before_prepare")
        handle = through_json(self.sink.prepare(checkpoint), "handle")
        self._reach("sink.after_prepare")
        if handle is not None:
            self._handles[checkpoint] = handle
        return handle

    def commit(self, checkpoint: int) -> None:
        """Publish `checkpoint` and any before it, whose own notices may have been lost."""
        for due in [held for held in self._handles if held <= checkpoint]:
            self._reach("sink.before_commit")
            self.sink.commit(self._handles[due])
            self._reach("sink.after_external_commit")
            # Forgotten last, so that a failed commit is tried again.
            del self._handles[due]

    def abort(self, checkpoint: int) -> None:
        """Discard `checkpoint`. Its records are lost unless the caller then rewinds."""
        if checkpoint in self._handles:
            self.sink.abort(self._handles[checkpoint])
            del self._handles[checkpoint]

    def close(self) -> None:
        self.sink.close()
