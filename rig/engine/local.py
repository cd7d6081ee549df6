"""Runs a bounded job to its end on the calling thread, the same way every time."""

from collections.abc import Callable
from itertools import count

from rig.connector import Context
from rig.engine.dag import Dag
from rig.engine.elements import Barrier
from rig.engine.sources import SourceTask
from rig.engine.subtask import Checkpoint, Subtask

EMPTY_POLL_LIMIT = 1000


class LocalRuntime:
    """Checkpoints after every `checkpoint_every` polls of the sources, and at the end.

    After an error nothing more is checkpointed or committed, but the tasks that are unharmed work
    through the rest of the input, so that each has the chance to report an error of its own.
    """

    def __init__(
        self,
        dag: Dag,
        context: Context,
        clock: Callable[[], int],
        checkpoint_every: int | None = None,
        restore_from: Checkpoint | None = None,
    ) -> None:
        if checkpoint_every is not None and checkpoint_every < 1:
            raise ValueError("checkpoint_every counts polls, so it must be 1 or more, or None.")
        self.subtask = Subtask(dag, context, clock)
        self.checkpoints: list[Checkpoint] = []
        self._every = checkpoint_every
        self._restored = restore_from
        self._ids = count(restore_from.id + 1 if restore_from else 1)

    def run(self) -> list[tuple[str, Exception]]:
        """Return each (node, error)."""
        try:
            self.subtask.open(self._restored)
            self._read_to_the_end()
            self._checkpoint(terminal=True)
        finally:
            self.subtask.close()
        return self.subtask.errors

    def _read_to_the_end(self) -> None:
        empty = 0
        for polls in count(1):
            empty = 0 if self.subtask.poll() else empty + 1
            if self.subtask.exhausted:
                return
            if empty == EMPTY_POLL_LIMIT:
                stalled = TimeoutError(
                    f"Nothing came in {empty} polls. A local run needs a source that ends, "
                    "by returning None from poll()."
                )
                sources = self.subtask.running(SourceTask)
                self.subtask.errors += [(n, stalled) for n, task in sources if not task.exhausted]
                return
            if self._every and polls % self._every == 0:
                self._checkpoint(terminal=False)

    def _checkpoint(self, terminal: bool) -> None:
        subtask = self.subtask
        if subtask.errors:
            return
        barrier = Barrier(next(self._ids), terminal)
        subtask.trigger(barrier)
        snapshot = subtask.take_snapshot()
        if snapshot is not None:
            self.checkpoints.append(Checkpoint(barrier.checkpoint, (snapshot,)))
            subtask.commit(barrier.checkpoint)
        elif not subtask.errors:
            starved = [name for name, task in subtask.tasks.items() if task.snapshot is None]
            problem = (
                f"{barrier} never arrived. The operator before must call out.forward(barrier)."
            )
            subtask.errors.append((starved[-1], RuntimeError(problem)))
        if not subtask.errors:
            subtask.acknowledge()
