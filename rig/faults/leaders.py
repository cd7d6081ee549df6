"""Faults at a broker of a Kafka cluster, which is chosen by a partition that it leads.

Each is proven by the brokers' own word that another now leads. A coordinator is the leader of an
internal topic, and in the rig's cluster each of those has one partition.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial

from rig.faults.journal import Journal
from rig.faults.processes import FaultNotProven
from rig.servers import Namespace, Unavailable
from rig.servers.recipes._kafka_leadership import (
    NOBODY,
    Leadership,
    Partition,
    await_leadership,
    hand_over,
)

GROUP_COORDINATOR = "__consumer_offsets"
TRANSACTION_COORDINATOR = "__transaction_state"
_ELECTION_SECONDS = 60


def leadership(kafka: Namespace) -> Leadership:
    """Who leads each partition. Raises Unavailable unless the server is a cluster."""
    if kafka.server.brokers == 1:
        raise Unavailable(
            "A leader can be replaced only in a cluster: mark the test with "
            "@pytest.mark.brokers(3), or run pytest with --rig-brokers 3."
        )
    return await_leadership(kafka.direct_url)


def leader_of(kafka: Namespace, topic: str, partition: int = 0) -> int:
    """The id of the broker that leads a partition."""
    if not (replicas := leadership(kafka).partitions.get(Partition(topic, partition))):
        raise LookupError(f"There is no partition {partition} of a topic called {topic!r}.")
    return replicas.leader


class Failover:
    """The passing of some partitions from the one broker that leads them to others."""

    def __init__(
        self, kafka: Namespace, partitions: Collection[Partition], journal: Journal | None = None
    ) -> None:
        """Raises FaultNotProven if one has no replica to take over, since it could not move."""
        self._kafka, self._journal = kafka, journal

        def can_move(found: Leadership) -> bool:
            """On a busy machine, followers fall out of sync for a while by themselves."""
            each = (found.partitions[partition] for partition in partitions)
            return all(replicas.successors or len(replicas.all) == 1 for replicas in each)

        known = await_leadership(kafka.direct_url, can_move).partitions
        self._before = {partition: known[partition] for partition in partitions}
        leaders = {replicas.leader for replicas in self._before.values()}
        if len(leaders) != 1 or NOBODY in leaders:
            raise FaultNotProven(f"No one broker leads {', '.join(map(str, partitions))}.")
        [self.broker] = leaders
        for partition, replicas in self._before.items():
            if not replicas.successors:
                raise FaultNotProven(f"{partition} has no replica to take over as leader.")
        self.successors: dict[Partition, int] = {}
        """The new leaders, once `wait` has seen them."""

    @contextmanager
    def forced_by(self, action: str) -> Iterator[Failover]:
        """Do `kill`, `freeze` or `cut-off` to the broker for the block, and until it is replaced.

        Afterwards it is brought back as a follower, and has caught up.
        """
        server = self._kafka.server
        try:
            server.disrupt_broker(action, self.broker)
            yield self
            self.wait()
        finally:
            server.heal()

    def hand_over(self) -> None:
        """Move the leaders in good order, with every broker up."""
        self._kafka.server.gate.seize()
        hand_over(self._kafka.direct_url, self._before)
        self.wait()

    def wait(self, seconds: float = _ELECTION_SECONDS) -> None:
        """Wait until every live broker names other leaders. Raises FaultNotProven if not."""
        if self.successors:
            return

        def has_moved(found: Leadership) -> bool:
            now = (found.partitions.get(partition) for partition in self._before)
            return all(
                replicas and replicas.leader not in (self.broker, NOBODY) for replicas in now
            )

        topics = {partition.topic for partition in self._before}
        try:
            found = await_leadership(self._kafka.direct_url, has_moved, topics, seconds)
        except TimeoutError:
            text = f"Leadership did not move from broker {self.broker} in {seconds:g} s."
            raise FaultNotProven(text) from None
        self.successors = {p: found.partitions[p].leader for p in self._before}
        if self._journal:
            moves = {str(partition): leader for partition, leader in self.successors.items()}
            self._journal.record("leader_moved", broker=self.broker, to=moves)


def _failover(kafka: Namespace, topic: str, partition: int, journal: Journal | None) -> Failover:
    leader_of(kafka, topic, partition)
    kafka.server.gate.seize()  # First, since another process's test could move the leader.
    return Failover(kafka, [Partition(topic, partition)], journal)


@contextmanager
def _leader_lost(
    action: str, kafka: Namespace, topic: str, partition: int = 0, journal: Journal | None = None
) -> Iterator[Failover]:
    with _failover(kafka, topic, partition, journal).forced_by(action) as failover:
        yield failover


leader_killed = partial(_leader_lost, "kill")
"""SIGKILL a partition's leader for the block, which starts before its successor is elected."""
leader_frozen = partial(_leader_lost, "freeze")
"""The same with SIGSTOP. Its connections stay open, and it wakes believing that it still leads."""
leader_cut_off = partial(_leader_lost, "cut-off")
"""The same, but it loses only its peers and the controller. Clients still reach it."""


def move_leader(
    kafka: Namespace, topic: str, partition: int = 0, journal: Journal | None = None
) -> Failover:
    """Have a follower take over in good order, and return once it has."""
    failover = _failover(kafka, topic, partition, journal)
    failover.hand_over()
    return failover
