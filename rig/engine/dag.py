"""Describes a job as a graph of sources, operators and sinks."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from rig.connector import CommittingSink, Sink, Source
from rig.engine.functions import (
    CoProcessFunction,
    CoProcessOperator,
    ProcessFunction,
    ProcessOperator,
)
from rig.engine.operators import CoOperator, FlatMap, KeySelector, Map, Operator, Split
from rig.engine.sources import EventTime
from rig.engine.window import TumblingWindow

type Template[T] = T | Callable[[], T]
"""A factory, or an instance, which is deep-copied wherever more than one is needed."""

_KINDS: dict[str, tuple[type, ...]] = {
    "source": (Source,),
    "operator": (Operator,),
    "sink": (Sink, CommittingSink),
}


@dataclass(frozen=True, slots=True)
class Edge:
    upstream: str
    tag: str | None = None
    """The side output to read, or None for the main one."""
    key: KeySelector | None = None
    input: int = 0


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    kind: Literal["source", "operator", "sink"]
    template: Any
    edges: tuple[Edge, ...] = ()
    splits: int = 1
    event_time: EventTime | None = None

    def create(self, copy: bool = True) -> Any:
        kinds = _KINDS[self.kind]
        if isinstance(self.template, kinds):
            return deepcopy(self.template) if copy else self.template
        made = self.template() if callable(self.template) else self.template
        if not isinstance(made, kinds):
            expected = " or ".join(kind.__name__ for kind in kinds)
            raise TypeError(f"{self.name} needs a {expected}, or a factory of one, not {made!r}.")
        return made


@dataclass
class Dag:
    """A job. A node's state is saved under its name, so give names if the graph may change."""

    nodes: dict[str, Node] = field(default_factory=dict)
    """Each node comes after those that it reads."""

    def source(
        self,
        source: Template[Source],
        *,
        name: str | None = None,
        splits: int = 1,
        event_time: EventTime | None = None,
    ) -> Stream:
        """Add a source. `splits` instances share its input, and are dealt out among subtasks."""
        if splits < 1:
            raise ValueError(f"A source needs at least one split, not {splits}.")
        return self.add(Node(name or "", "source", source, (), splits, event_time))

    def add(self, node: Node) -> Stream:
        name = node.name or f"{node.kind}-{len(self.nodes)}"
        if name in self.nodes:
            raise ValueError(f"Two nodes are called {name!r}; give one of them another name.")
        self.nodes[name] = replace(node, name=name)
        return Stream(self, (Edge(name),))


@dataclass(frozen=True)
class Stream:
    dag: Dag
    edges: tuple[Edge, ...]
    key: KeySelector | None = None

    def apply(self, operator: Template[Operator], *, name: str | None = None) -> Stream:
        return self.dag.add(Node(name or "", "operator", operator, self._inputs()))

    def map(self, function: Callable[[Any], Any], *, name: str | None = None) -> Stream:
        return self.apply(Map(function), name=name)

    def flat_map(
        self, function: Callable[[Any], Iterable[Any]], *, name: str | None = None
    ) -> Stream:
        return self.apply(FlatMap(function), name=name)

    def process(self, function: ProcessFunction, *, name: str | None = None) -> Stream:
        return self.apply(ProcessOperator(function, self.key), name=name)

    def window(
        self,
        size: int,
        initial: Callable[[], Any],
        add: Callable[[Any, Any], Any],
        *,
        name: str | None = None,
        **options: Any,
    ) -> Stream:
        """Apply a `TumblingWindow`, which takes the `options`."""
        if self.key is None:
            raise ValueError("Windows are kept by key, so call key_by() first.")
        return self.apply(TumblingWindow(size, self.key, initial, add, **options), name=name)

    def key_by(self, key: KeySelector) -> Stream:
        """Send records with equal keys to the same subtask of the next node."""
        return replace(self, key=key)

    def side_output(self, tag: str) -> Stream:
        return Stream(self.dag, tuple(replace(edge, tag=tag) for edge in self.edges))

    def split(self, branch: Callable[[Any], str], *branches: str) -> list[Stream]:
        """Return a stream for each of `branches`. `branch` names the one that a record takes."""
        router = self.apply(Split(branch))
        return [router.side_output(tag) for tag in branches]

    def union(self, *others: Stream) -> Stream:
        streams = [self, *map(self._sibling, others)]
        return Stream(self.dag, tuple(edge for stream in streams for edge in stream.edges))

    def connect(
        self,
        right: Stream,
        operator: CoProcessFunction | Template[CoOperator],
        *,
        name: str | None = None,
    ) -> Stream:
        """Feed this stream to the left input of a two-input operator, and `right` to the other."""
        if isinstance(operator, CoProcessFunction):
            operator = CoProcessOperator(operator, self.key, right.key)
        edges = self._inputs(0) + self._sibling(right)._inputs(1)
        return self.dag.add(Node(name or "", "operator", operator, edges))

    def sink(self, sink: Template[Sink | CommittingSink], *, name: str | None = None) -> None:
        self.dag.add(Node(name or "", "sink", sink, self._inputs()))

    def _inputs(self, side: int = 0) -> tuple[Edge, ...]:
        return tuple(replace(edge, key=self.key, input=side) for edge in self.edges)

    def _sibling(self, other: Stream) -> Stream:
        if other.dag is not self.dag:
            raise ValueError("These streams belong to different jobs; build both on one Dag.")
        return other
