"""One parallel slice of a job: a task for every node, wired together and run on one thread."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from rig.connector import CommittingSink, Context
from rig.engine.dag import Dag, Node
from rig.engine.elements import Barrier, Batch, Element, Emitter
from rig.engine.operators import KeySelector
from rig.engine.replay import ReceiptedSinkTask, Receipts, ResolvingSink
from rig.engine.runtime import Runtime
from rig.engine.sinks import CommittingSinkTask, Reach, SinkTask
from rig.engine.sources import SourceTask
from rig.engine.state import key_group, owner
from rig.engine.tasks import InputTask, OperatorTask, Task

type Snapshot = dict[str, Any]
"""What each of a subtask's tasks saved, by node."""


@dataclass(frozen=True, slots=True)
class Checkpoint:
    id: int
    snapshots: tuple[Snapshot, ...]
    """One for each subtask."""


class PipelineFailure(Exception):
    """A job failed. `errors` has each (node, exception)."""

    def __init__(self, errors: Sequence[tuple[str, Exception]]) -> None:
        lines = (f"\n  {node}: {type(error).__name__}: {error}" for node, error in errors)
        super().__init__(f"The pipeline failed:{''.join(lines)}")
        self.errors = list(errors)
        self.__cause__ = errors[0][1]


class Shipment(NamedTuple):
    """An element on its way to one input channel of a node."""

    node: str
    channel: int
    element: Element


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What a subtask has when it is one of many, on a cluster."""

    ship: Callable[[int, Shipment], None]
    reach: Reach
    receipts: Receipts


class Subtask:
    """A task that raises is entered in `errors` and takes no further part; the others carry on."""

    def __init__(
        self,
        dag: Dag,
        context: Context,
        clock: Callable[[], int],
        surroundings: Surroundings | None = None,
    ) -> None:
        self.errors: list[tuple[str, Exception]] = []
        self.tasks: dict[str, Task] = {}
        self._dag = dag
        self._context = context
        self._clock = clock
        self._surroundings = surroundings
        self._failed: set[str] = set()
        self._opened: list[str] = []
        self._routes: defaultdict[str, defaultdict[str | None, list[Callable[[Element], None]]]]
        self._routes = defaultdict(lambda: defaultdict(list))

    def open(self, restored: Checkpoint | None) -> None:
        saved: Mapping[str, Any] = restored.snapshots[0] if restored else {}
        if unknown := saved.keys() - self._dag.nodes.keys():
            raise ValueError(
                f"The checkpoint has state for {', '.join(sorted(unknown))}, which this job lacks. "
                "Give the nodes the names that they had."
            )
        # Downstream first, so that each node's readers are known when it is built.
        for name, node in reversed(self._dag.nodes.items()):
            self._guard(name, self._open, node, restored if name in saved else None)

    @property
    def exhausted(self) -> bool:
        return all(task.exhausted for _, task in self.running(SourceTask))

    def poll(self) -> int:
        """Poll the sources and fire processing-time timers. Return how many items were read."""
        count = sum(self._guard(name, task.poll) or 0 for name, task in self.running(SourceTask))
        self._each(OperatorTask, OperatorTask.fire_timers)
        return count

    def receive(self, shipment: Shipment) -> None:
        task = self.tasks.get(shipment.node)
        if isinstance(task, InputTask) and shipment.node not in self._failed:
            self._guard(shipment.node, task.receive, shipment.channel, shipment.element)

    def trigger(self, barrier: Barrier) -> None:
        self._each(SourceTask, SourceTask.trigger, barrier)

    def take_snapshot(self) -> Snapshot | None:
        """Hand over the snapshot, once the barrier has passed every task."""
        if self.errors or any(task.snapshot is None for task in self.tasks.values()):
            return None
        snapshot = {name: task.snapshot for name, task in self.tasks.items()}
        for task in self.tasks.values():
            task.snapshot = None
        return snapshot

    def commit(self, checkpoint: int) -> None:
        self._each(CommittingSinkTask, CommittingSinkTask.commit, checkpoint)

    def abort(self, checkpoint: int) -> None:
        self._each(CommittingSinkTask, CommittingSinkTask.abort, checkpoint)

    def acknowledge(self) -> None:
        self._each(SourceTask, SourceTask.acknowledge)

    def close(self) -> None:
        while self._opened:
            name = self._opened.pop()
            self._guard(name, self.tasks[name].close)

    def running[TaskType: Task](self, kind: type[TaskType]) -> Iterator[tuple[str, TaskType]]:
        for name, task in reversed(self.tasks.items()):
            if isinstance(task, kind) and name not in self._failed:
                yield name, task

    def _each(self, kind: type[Task], method: Callable[..., None], *arguments: Any) -> None:
        for name, task in self.running(kind):
            self._guard(name, method, task, *arguments)

    def _guard(self, name: str, action: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return action(*arguments)
        except Exception as error:
            self._failed.add(name)
            self.errors.append((name, error))

    def _open(self, node: Node, restored: Checkpoint | None) -> None:
        task = self.tasks[node.name] = self._build(node, self._connect(node))
        if restored:
            task.restore([snapshot[node.name] for snapshot in restored.snapshots])
        try:
            task.open()
        except Exception:
            # It may hold something already, but a close that trips over the rest is no news.
            with suppress(Exception):
                task.close()
            raise
        self._opened.append(node.name)

    def _connect(self, node: Node) -> list[int]:
        """Route each edge into `node`, and return the input that each of its channels feeds."""
        inputs: list[int] = []
        for edge in node.edges:
            first, routes = len(inputs), self._routes[edge.upstream][edge.tag]
            if edge.key and self._context.parallelism > 1:
                routes.append(partial(self._shuffle, node.name, first, edge.key))
                inputs += [edge.input] * self._context.parallelism
            else:
                routes.append(partial(self._hand_on, node.name, first))
                inputs.append(edge.input)
        return inputs

    def _build(self, node: Node, inputs: list[int]) -> Task:
        context, cluster = self._context, self._surroundings
        create = partial(node.create, copy=cluster is not None or node.splits > 1)
        out = self._emitter(node.name, None)
        out.sides = {tag: self._emitter(node.name, tag) for tag in self._routes[node.name] if tag}
        if node.kind == "source":
            return SourceTask(context, create, node.splits, node.event_time, out)
        if node.kind == "operator":
            keyed = all(edge.key for edge in node.edges)
            return OperatorTask(context, create(), Runtime(self._clock), out, inputs, keyed)
        sink = create()
        if not isinstance(sink, CommittingSink):
            return SinkTask(context, len(inputs), sink)
        if cluster is None:
            return CommittingSinkTask(context, len(inputs), sink, lambda point, **details: None)
        if isinstance(sink, ResolvingSink):
            return ReceiptedSinkTask(context, len(inputs), sink, cluster.reach, cluster.receipts)
        return CommittingSinkTask(context, len(inputs), sink, cluster.reach)

    def _emitter(self, node: str, tag: str | None) -> Emitter:
        routes = self._routes[node][tag]

        def deliver(element: Element) -> None:
            for route in routes:
                route(element)

        return Emitter(deliver)

    def _hand_on(self, node: str, channel: int, element: Element) -> None:
        self.receive(Shipment(node, channel, element))

    def _shuffle(self, node: str, first_channel: int, key: KeySelector, element: Element) -> None:
        assert self._surroundings
        subtask, parallelism = self._context.subtask, self._context.parallelism
        shares: Mapping[int, Element] = dict.fromkeys(range(parallelism), element)
        if isinstance(element, Batch):
            shares = batches = defaultdict[int, Batch](lambda: Batch([], []))
            for value, timestamp in element:
                batch = batches[owner(key_group(key(value)), parallelism)]
                batch.values.append(value)
                batch.timestamps.append(timestamp)
        for receiver, share in shares.items():
            self._surroundings.ship(receiver, Shipment(node, first_channel + subtask, share))
