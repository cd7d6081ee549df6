"""Decides which checkpoint a job goes back to.

With ordinary sinks that is the latest COMPLETED one, whose handles they commit as they open. A
`ResolvingSink` may have lost some, so its handles are resolved first. If all are committed, the
checkpoint becomes CONFIRMED. The job then goes back to the latest CONFIRMED one, with `replay`
suppressing whatever a later checkpoint published.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from rig.connector import CommittingSink, StagedDataLost
from rig.engine.cluster.store import Store
from rig.engine.dag import Dag
from rig.engine.replay import ResolvingSink
from rig.engine.sinks import SinkSnapshot
from rig.engine.subtask import Checkpoint
from rig.faults import FaultPlan, Journal


@dataclass(frozen=True, slots=True)
class Receipt:
    checkpoint: int
    subtask: int
    parallelism: int
    covers: int | None

    def save(self, store: Store) -> None:
        store.write(self.checkpoint, f"receipt-{self.subtask}", self)


@dataclass(frozen=True, slots=True)
class RestorePoint:
    checkpoint: Checkpoint | None
    horizons: dict[int, int] = field(default_factory=dict)
    parallelism: int | None = None
    """Horizons belong to subtasks, so while there are any the job cannot be rescaled."""


def resolving_sink(dag: Dag) -> tuple[str, ResolvingSink] | None:
    sinks = {name: node.create() for name, node in dag.nodes.items() if node.kind == "sink"}
    committing = [name for name, sink in sinks.items() if isinstance(sink, CommittingSink)]
    for name in committing:
        if isinstance(sinks[name], ResolvingSink):
            if len(committing) > 1:
                raise ValueError(
                    f"{name} can force a job back beyond a checkpoint that another sink has "
                    "committed, so it must be the only committing sink. Use a job for each."
                )
            return name, sinks[name]
    return None


@dataclass
class Recovery:
    dag: Dag
    store: Store
    journal: Journal
    faults: FaultPlan
    pause: Callable[[], None]
    """Called between rounds of resolution."""

    def restore_point(self) -> RestorePoint:
        store = self.store
        completed = store.load(store.latest("COMPLETED"))
        if not (found := resolving_sink(self.dag)):
            return RestorePoint(completed)
        node, sink = found
        if completed and completed.id > store.latest("CONFIRMED"):
            if self.resolve(sink, completed.id, _parts(completed, node)):
                store.write(completed.id, "CONFIRMED")
                self.journal.record("confirmed_by_resolution", checkpoint=completed.id)
            else:
                self.journal.record("fell_back", checkpoint=completed.id)
        return self._after_receipts(store.load(store.latest("CONFIRMED")), node)

    def resolve(self, sink: ResolvingSink, checkpoint: int, parts: list[SinkSnapshot]) -> bool:
        """Return whether every handle is committed. This waits until each has a verdict."""
        at_risk = sum(part.records for part in parts)
        self.faults.reach("coordinator.before_resolution", at_risk=at_risk, checkpoint=checkpoint)
        receipted = {receipt.subtask for receipt in self.store.receipts(after=checkpoint - 1)}
        in_doubt = {subtask: part for subtask, part in enumerate(parts) if part.handles}
        all_committed = True
        while in_doubt:
            # One verdict may have to wait for another, so a round goes on past a failure.
            for subtask, part in list(in_doubt.items()):
                about = {"checkpoint": checkpoint, "subtask": subtask, "records": part.records}
                try:
                    how = "receipt" if subtask in receipted else sink.resolve(*part.handles)
                except StagedDataLost as refusal:
                    self.journal.record("refused", reason=str(refusal), **about)
                    all_committed = False
                except Exception as error:
                    self.journal.record("unresolved", reason=repr(error), **about)
                    continue
                else:
                    Receipt(checkpoint, subtask, len(parts), part.covers).save(self.store)
                    self.journal.record("resolved", how=how, **about)
                del in_doubt[subtask]
            if in_doubt:
                self.pause()
        return all_committed

    def _after_receipts(self, confirmed: Checkpoint | None, node: str) -> RestorePoint:
        receipts = self.store.receipts(after=confirmed.id if confirmed else 0)
        if confirmed:
            parts = _parts(confirmed, node)
            for subtask, part in enumerate(parts):
                # This checkpoint may itself have been taken part of the way through a replay.
                receipts.append(Receipt(confirmed.id, subtask, len(parts), part.horizon))
                if part.handles:
                    confirmed.snapshots[subtask][node] = replace(part, handles=())
        covering = sorted((r for r in receipts if r.covers is not None), key=lambda r: r.covers)
        horizons = {receipt.subtask: receipt.covers for receipt in covering}
        return RestorePoint(confirmed, horizons, covering[0].parallelism if covering else None)


def _parts(checkpoint: Checkpoint, node: str) -> list[SinkSnapshot]:
    if node not in checkpoint.snapshots[0]:
        raise ValueError(f"The checkpoint has no sink called {node}. Give it the name that it had.")
    return [snapshot[node] for snapshot in checkpoint.snapshots]
