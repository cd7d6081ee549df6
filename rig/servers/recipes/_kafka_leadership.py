"""Which broker of a Kafka cluster leads each partition, as the brokers themselves say."""

import socket
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from rig.servers import urls
from rig.servers.recipes._kafka_python import (
    AlterPartitionReassignmentsRequest,
    ElectLeadersRequest,
    FindCoordinatorRequest,
    MetadataRequest,
    errors,
)
from rig.servers.recipes._kafka_requests import exchange

NOBODY = -1
_PREFERRED_ELECTION = 0
_ANSWER_SECONDS = 2
_CHANGE_SECONDS = 30
_POLL_SECONDS = 0.05


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}-{self.number}"


class Replicas(NamedTuple):
    leader: int
    all: tuple[int, ...]
    in_sync: frozenset[int]

    @property
    def successors(self) -> list[int]:
        """The brokers that could take over."""
        return [broker for broker in self.all if broker in self.in_sync - {self.leader}]


@dataclass(frozen=True)
class Leadership:
    ports: Mapping[int, int]
    """The port of each broker that the controller takes to be alive, by its id."""
    partitions: Mapping[Partition, Replicas]

    @property
    def is_in_sync(self) -> bool:
        return all(r.leader != NOBODY and r.in_sync == {*r.all} for r in self.partitions.values())


def await_leadership(
    url: str,
    is_wanted: Callable[[Leadership], object] = bool,
    topics: Collection[str] | None = None,
    seconds: float = 60,
) -> Leadership:
    """Wait until every live broker gives the same answer, and that is the wanted one.

    Each broker learns of a change in its own time, and a client may ask any of them.
    Raises TimeoutError.
    """
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            found = _leadership(_port(url), topics)
            others = (_leadership(port, topics) for port in found.ports.values())
            if found.ports and is_wanted(found) and all(other == found for other in others):
                return found
        time.sleep(_POLL_SECONDS)
    raise TimeoutError(f"Waited {seconds:g} s for Kafka's brokers to agree on their leaders.")


def hand_over(url: str, partitions: Mapping[Partition, Replicas]) -> None:
    """Make a follower the preferred leader of each and elect it, as an operator would."""
    orders: dict[str, dict[int, list[int]]] = {}
    for (topic, number), replicas in partitions.items():
        successor = replicas.successors[0]
        others = [broker for broker in replicas.all if broker != successor]
        orders.setdefault(topic, {})[number] = [successor, *others]
    timeout = _CHANGE_SECONDS * 1000
    reassignment = AlterPartitionReassignmentsRequest[0](
        timeout_ms=timeout, topics=[(topic, [*order.items()]) for topic, order in orders.items()]
    )
    election = ElectLeadersRequest[2](
        election_type=_PREFERRED_ELECTION,
        topic_partitions=[(topic, [*order]) for topic, order in orders.items()],
        timeout_ms=timeout,
    )
    for request in (reassignment, election):
        if code := _ask(_port(url), request, _CHANGE_SECONDS).error_code:
            raise errors.for_code(code)()


def have_coordinators(url: str) -> bool:
    """Whether groups and transactions have them. The first asking makes their topics."""
    requests = (FindCoordinatorRequest[3](key="rig", key_type=kind) for kind in (0, 1))
    codes = [_ask(_port(url), request, _ANSWER_SECONDS).error_code for request in requests]
    return not any(codes)


def _leadership(port: int, topics: Collection[str] | None) -> Leadership:
    wanted = topics and [MetadataRequest.MetadataRequestTopic(name=name) for name in topics]
    request = MetadataRequest[9](topics=wanted, allow_auto_topic_creation=False)
    reply = _ask(port, request, _ANSWER_SECONDS)
    partitions = {
        Partition(topic.name, found.partition_index): Replicas(
            found.leader_id, tuple(found.replica_nodes), frozenset(found.isr_nodes)
        )
        for topic in reply.topics
        for found in topic.partitions
    }
    return Leadership({broker.node_id: broker.port for broker in reply.brokers}, partitions)


def _port(url: str) -> int:
    return urls.address(url, 0)[1]


def _ask(port: int, request: Any, seconds: float) -> Any:
    with socket.create_connection((urls.LOOPBACK, port), seconds) as connection:
        return exchange(connection, request)
