"""Faults of a Kafka cluster, at the broker that a request is on its way to.

The request is held while the fault is made, and is then let go. So the site chooses the victim:
a partition's leader, the group coordinator or the transaction coordinator.

`rig.faults.leaders` is imported only as one runs, since it needs Kafka's drivers.
"""

import re
import time
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import takewhile
from threading import Event
from typing import TYPE_CHECKING, Any, ClassVar

from rig.faults import Fault
from rig.faults.processes import FaultNotProven
from rig.faults.wire import Action
from rig.qualify.catalogue.at_site import AtSite
from rig.qualify.catalogue.family import BRIEF_SECONDS, Case, Key
from rig.qualify.record.history import Stall

if TYPE_CHECKING:
    from rig.faults.leaders import Failover
    from rig.qualify.explore.sitemap import Site, SiteMap

NEEDS_A_CLUSTER = "it needs --brokers 3"
_LEADER, _GROUPS, _TRANSACTIONS = "leader", "group coordinator", "transaction coordinator"
_ROLES = {
    **dict.fromkeys(("Produce", "Fetch", "ListOffsets", "OffsetForLeaderEpoch"), _LEADER),
    **dict.fromkeys(("ShareFetch", "ShareAcknowledge", "DeleteRecords"), _LEADER),
    **dict.fromkeys(("OffsetCommit", "OffsetFetch", "TxnOffsetCommit"), _GROUPS),
    **dict.fromkeys(("AddPartitionsToTxn", "AddOffsetsToTxn", "EndTxn"), _TRANSACTIONS),
    "InitProducerId": _TRANSACTIONS,
}
_HEARTBEAT_SECONDS = 2
"""A member that beats less often has a session that outlasts the fault."""
_FOR_EVER = float("inf")
"""For waits on the thread that works the cluster, which has limits of its own."""
_STALL_HINT = (
    "Two of the three brokers were up. A client must look for the new leader when it loses a "
    "connection, and each topic that the pipeline makes needs three replicas."
)


def why_no_leader(site: str, kafkas: Collection[str]) -> str:
    """Why a request goes to no leader in particular. `kafkas` are the resources that are Kafka."""
    resource, _, api = re.split("[/%]", site)[0].partition(".")
    if resource not in kafkas:
        return "the request does not go to Kafka"
    if api == "InitProducerId" and "%pending" in site:
        return "a producer with no transactional id may ask any broker"
    return "" if api in _ROLES else "any broker can answer the request"


class AtLeader(AtSite):
    """The cluster is worked from a thread, so that the pipeline is tended meanwhile."""

    action = Action.HOLD
    disrupts_server = True
    story: ClassVar[str]

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        yield from super().cases(sites)
        # A fetch is no site, since it comes all the time. Only it goes to the input's leader.
        layout = sites.layout
        read = [name for name in layout.kafkas if name not in layout.outputs] or layout.kafkas
        for resource in read if layout.has_partitions and layout.brokers > 1 else ():
            fetch = f"{resource}.Fetch"
            yield Case(Key(cls.name, fetch), (Fault(fetch, cls.name),) * 2)

    @classmethod
    def why_not(cls, site: Site, sites: SiteMap) -> str:
        layout = sites.layout
        if layout.kafkas and layout.brokers == 1:
            return NEEDS_A_CLUSTER
        return why_no_leader(site.name, layout.kafkas)

    def disturb(self, failover: Failover) -> None:
        """Make the fault, let the request go, and return once the cluster is whole again."""
        raise NotImplementedError

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._is_made, self._may_end = Event(), Event()
        self._work: Future[None] | None = None

    def arm(self) -> None:
        super().arm()
        for instance in self.pipeline.instances:
            self.gate(instance.proxies[self.fault.resource].intake, self._hold_retries)

    def strike(self) -> str:
        super().strike()
        failover, role = self._choose_victim()
        threads = ThreadPoolExecutor(1)
        work = self._work = threads.submit(self.disturb, failover)
        threads.shutdown(wait=False)
        self.wait.until(
            "a new leader", lambda: failover.successors or work.done(), _FOR_EVER, to_the_end=True
        )
        if not failover.successors:
            work.result()
        successors = " and ".join(f"broker {n}" for n in sorted({*failover.successors.values()}))
        return (
            f"broker {failover.broker}, the {role}, {self.story} at {self.request.site}, "
            f"and {successors} took over"
        )

    def heal(self) -> None:
        assert self._work
        self.wait.until("the cluster to be whole", self._work.done, _FOR_EVER, to_the_end=True)
        self._work.result()

    def cancel(self) -> None:
        self._is_made.set()
        super().cancel()
        if self._work:
            self._may_end.set()
            wait([self._work])

    def let_go(self) -> None:
        self._is_made.set()
        self.wire.released.set()

    def _hold_retries(self, touches: Collection[str]) -> None:
        """An impatient client must not get past the site on a new connection before the fault."""
        if self.triggered and {*touches} & {*self.request.touches.split("+")}:
            self._is_made.wait()

    def _choose_victim(self) -> tuple[Failover, str]:
        from rig.faults import leaders

        request, kafka = self.request, self.pipeline.namespaces[self.fault.resource]
        role = _ROLES[request.name.partition(".")[2]]
        known = leaders.leadership(kafka)
        _, port = self.instance.proxies[request.resource].destination(request.connection) or ("", 0)
        internal = {
            _GROUPS: leaders.GROUP_COORDINATOR,
            _TRANSACTIONS: leaders.TRANSACTION_COORDINATOR,
        }

        def is_needed(topic: str) -> bool:
            if role in internal:
                return topic == internal[role]
            return self.pipeline.stage.fold.name(topic) in request.touches.split("+")

        led = [
            partition
            for partition, replicas in known.partitions.items()
            if is_needed(partition.topic) and known.ports.get(replicas.leader) == port
        ]
        if not led:
            raise FaultNotProven(f"{request.site} was going to a broker that was not the {role}")
        failover = leaders.Failover(kafka, led)
        # If a coordinator went too, the next commit could fail, and the pipeline would then write
        # again by luck what the fault had lost.
        coordinators = {p for p in known.partitions if p.topic in internal.values()} - {*led}
        if spared := [p for p in coordinators if known.partitions[p].leader == failover.broker]:
            leaders.Failover(kafka, spared).hand_over()
            if any(partition.topic == leaders.GROUP_COORDINATOR for partition in spared):
                self._await_heartbeat(other_than=port)
        return failover, role

    def _await_heartbeat(self, other_than: int) -> None:
        """A member learns of its new coordinator from the old one, so that must still answer."""
        proxy, since = self.instance.proxies[self.fault.resource], time.time()

        def has_come() -> bool:
            new = takewhile(lambda request: request.time > since, reversed(proxy.requests))
            places = (proxy.destination(r.connection) for r in new if r.name.endswith("Heartbeat"))
            return any(place and place[1] != other_than for place in places)

        if proxy.intake.members:
            self.wait.until("it to find its coordinator", has_come, _HEARTBEAT_SECONDS)


class LeaderMove(AtLeader):
    """As in a rolling restart or a rebalance: the old leader stays up, and refuses the request."""

    name, rank, story = "leader-move", 7, "gave way in good order"

    def disturb(self, failover: Failover) -> None:
        failover.hand_over()
        self.let_go()


class _LeaderLost(AtLeader):
    seconds_deposed: ClassVar[float | None] = 2 * BRIEF_SECONDS
    """How long it stays away once it is replaced. A right client may wait a minute for a silent
    broker, so none is required to work meanwhile."""

    def disturb(self, failover: Failover) -> None:
        with failover.forced_by(self.name.removeprefix("leader-")):
            self.let_go()
            failover.wait()
            self._may_end.wait(self.seconds_deposed)


class LeaderCutOff(_LeaderLost):
    """It goes on taking writes that no follower gets, and drops them when it comes back."""

    name, rank, story = "leader-cut-off", 5, "was cut off from its peers"


class LeaderFreeze(_LeaderLost):
    """It says nothing, and wakes to the request believing that it still leads."""

    name, rank, story = "leader-freeze", 7, "was frozen"


class LeaderKill(_LeaderLost):
    """It stays down until the pipeline has caught up, since that is what replicas are for."""

    name, rank, story = "leader-kill", 6, "was killed"
    seconds_deposed = None

    def heal(self) -> None:
        # A fault that follows from this one may be holding the pipeline up already.
        if not self.follower:
            self._demand_progress()
        self._may_end.set()
        super().heal()

    def _demand_progress(self) -> None:
        """The trial would blame a stall on an earlier fault, as this one is not yet on record."""
        pipeline, seconds = self.pipeline, self.trial.limits.deadline
        goal = pipeline.catch_up()

        def is_stalled() -> bool:
            works = self.wait.until(
                "work without the broker",
                goal.reached,
                seconds,
                goal.progress,
                is_starved=pipeline.is_starved,
            )
            return not works and not pipeline.broken

        if is_stalled():
            now, (doing, hint) = self.trial.folder.now(), pipeline.describe_stall()
            text = f"It made no progress for {seconds:g} s while {self.fault} kept a broker down."
            pipeline.restart()
            text, hint = f"{text} {doing}".strip(), f"{hint} {_STALL_HINT}".strip()
            self.trial.folder.record(Stall(now, text, hint, [str(self.fault)], not is_stalled()))
