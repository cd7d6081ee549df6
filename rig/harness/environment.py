"""Runs a whole pipeline in a test."""

from collections.abc import Callable
from typing import Any

from rig.connector import Context
from rig.engine import Checkpoint, Dag, ManualClock, PipelineFailure
from rig.engine.local import LocalRuntime
from rig.engine.tasks import OperatorTask
from rig.harness.base import LifecycleError


class LocalTestEnvironment:
    """Build a job on `dag`, then execute it, once, on this thread.

    `checkpoint_every=1` puts a barrier after each entry of a `TestSource`. The clock stands still
    unless you pass one and move it.
    """

    def __init__(
        self,
        *,
        checkpoint_every: int | None = None,
        restore_from: Checkpoint | None = None,
        clock: Callable[[], int] | None = None,
        job: str = "test",
    ) -> None:
        self.dag = Dag()
        context = Context(job, attempt=restore_from.id if restore_from else 0)
        self._runtime = LocalRuntime(
            self.dag, context, clock or ManualClock(), checkpoint_every, restore_from
        )
        self._executed = False

    @property
    def checkpoints(self) -> list[Checkpoint]:
        """The checkpoints that completed, oldest first."""
        return self._runtime.checkpoints

    def state(self, node: str) -> dict[str, dict[Any, Any]]:
        """Return an operator's state as the run left it, by slot and then by key."""
        task = self._runtime.subtask.tasks.get(node)
        if not isinstance(task, OperatorTask):
            raise LookupError(f"No operator called {node!r} has run. Name it, and execute() first.")
        return dict(task.runtime.slots)

    def execute(self) -> None:
        if errors := self.execute_collecting_errors():
            raise PipelineFailure(errors)

    def execute_collecting_errors(self) -> list[tuple[str, Exception]]:
        """Return each (node, error), for tests in which the crash is the point."""
        if self._executed:
            raise LifecycleError(
                "An environment executes once. To carry on, make another with "
                "restore_from=environment.checkpoints[-1]."
            )
        if not self.dag.nodes:
            raise LifecycleError("The job is empty. Start with environment.dag.source(...).")
        self._executed = True
        return self._runtime.run()
