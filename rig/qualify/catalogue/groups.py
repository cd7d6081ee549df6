"""A member's place in its group of readers changes while it is at work."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rig.faults.processes import FaultNotProven
from rig.faults.wire import Action
from rig.qualify.catalogue.at_site import AtSite
from rig.qualify.catalogue.family import Case, Key, NotApplicable
from rig.qualify.catalogue.network import AtAnySite

if TYPE_CHECKING:
    from rig.qualify.explore.sitemap import Site, SiteMap
    from rig.qualify.pipeline.supervisor import Instance

_SECONDS_TO_NOTICE = 10
"""A member hears of a rebalance at its next heartbeat, which by default is within 5 s."""


class _Rejoining(AtSite):
    def heal(self) -> None:
        """The rebalance is a part of this fault, and must not fall into the next one."""

        def has_rejoined() -> bool:
            return self.instance.intake.joined_at > self.request.time or self.victim_has_ended()

        self.wait.until("it to join its group again", has_rejoined, _SECONDS_TO_NOTICE)


class RebalanceInProgress(_Rejoining, AtAnySite):
    name, rank, action = "rebalance-in-progress", 36, Action.REBALANCE_IN_PROGRESS


class IllegalGeneration(_Rejoining, AtAnySite):
    name, rank, action = "illegal-generation", 19, Action.ILLEGAL_GENERATION


class Evict(_Rejoining):
    """The broker ends its session while a write of its waits, and it goes on with what it holds."""

    name, rank, action = "evict", 18, Action.HOLD

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        if sites.layout.has_partitions:
            yield from super().cases(sites)
        else:
            yield Case(Key(cls.name, ""), why_not="its input has no group of readers")

    @classmethod
    def why_not(cls, site: Site, sites: SiteMap) -> str:
        return cls.why_not_a_main_write(site, sites)

    def strike(self) -> str:
        super().strike()
        if not (members := self.instance.members):
            raise NotApplicable("it is a member of no group")
        self._others = [other for other in self.pipeline.instances if other is not self.instance]
        # A partition that it had before an earlier rebalance must not pass for one that moves now.
        since = self._armed_at
        self._owned = _given([self.instance], since) - _given(self._others, since)
        self._evicted_at = time.time()
        if not self.pipeline.stage.inputs.end_sessions(members):
            raise FaultNotProven("the broker removed none of its members")
        return f"removed from its group by the broker while {self.request.site} was held back"

    def heal(self) -> None:
        if self.pipeline.spec.instances > 1:
            self._let_another_take_over()
        self.pipeline.mark("The evicted member goes on.")
        self.wire.released.set()
        super().heal()

    def _let_another_take_over(self) -> None:
        """None may be able to, since the member can hold a lock, or offsets in a transaction."""

        def moved() -> set[tuple[str, int]]:
            return self._owned & _given(self._others, self._evicted_at)

        if self.wait.until("a partition to move", moved, _SECONDS_TO_NOTICE):
            self.pipeline.let_a_successor_work()
            numbers = ", ".join(str(number) for _, number in sorted(moved()))
            self.proof += f", until another had taken over partition {numbers}"
        else:
            self.proof += f"; no other read its partitions in {_SECONDS_TO_NOTICE} s"


def _given(instances: list[Instance], since: float) -> set[tuple[str, int]]:
    """The partitions from which these have been given records."""
    cursors = (cursor for instance in instances for cursor in instance.cursors)
    return {(cursor.log, cursor.partition) for cursor in cursors if cursor.given_at > since}
