"""Faults that are aimed at a whole process of a pipeline."""

import time
from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING, ClassVar

from rig.faults import Fault
from rig.faults.processes import FaultNotProven
from rig.qualify.catalogue.at_site import AtSite
from rig.qualify.catalogue.family import (
    BRIEF_SECONDS,
    COMMAND,
    Aim,
    Case,
    Family,
    Key,
    NotApplicable,
    NotReached,
)

if TYPE_CHECKING:
    from rig.qualify.explore.sitemap import SiteMap
    from rig.qualify.pipeline.supervisor import Instance

_MOST_LATE_KILLS = 8

_NEEDS_A_WORKLOAD = "it needs a --workload that is read from Kafka"


class AtProcess(Family):
    def choose_victim(self) -> Instance:
        """The instance that a lead-in has hit, or else any. A command that is named comes first."""
        hit = self.lead.instance if isinstance(self.lead, AtSite) else None
        instance = (
            self._of_named_command() or hit or self.trial.chance.choice(self.pipeline.instances)
        )
        self.await_process(instance)
        return instance

    @classmethod
    def at_each_command(cls, sites: SiteMap) -> Iterator[Case]:
        for target in [f"{COMMAND}.{name}" for name in sites.layout.commands] or [""]:
            yield Case(Key(cls.name, target), (Fault(target, cls.name),) * 3)

    def _of_named_command(self) -> Instance | None:
        """A lead-in hits the command that its follower is aimed at."""
        name = self.fault.target.removeprefix(f"{COMMAND}.")
        if not name and self.follower:
            name = self.follower.fault.target.rpartition("%")[2]
        named = [i for i in self.pipeline.instances if name and i.name == name]
        return self.trial.chance.choice(named) if named else None

    def kill(self, instance: Instance) -> None:
        traffic, number = self.pipeline.traffic, self.pipeline.processes.running(instance).number
        traffic.doomed.add(number)
        self.previous = traffic.last_effect(number)
        self.trigger()
        self.pipeline.processes.kill(instance)

    def kill_all(self) -> None:
        for instance in self.pipeline.instances:
            self.await_process(instance)
            self.kill(instance)

    def await_process(self, instance: Instance) -> None:
        """A batch job is down between two of its runs."""
        self.wait.until("it to be up", lambda: instance.up, self.trial.limits.deadline)

    def terminate(self, instance: Instance) -> str:
        launch = self.pipeline.processes.running(instance)
        self.trigger()
        if self.pipeline.processes.terminate([instance], self.wait):
            return f"sent SIGTERM, and ended with code {launch.exit_code}"
        return "sent SIGTERM, and killed when it had not ended in time"


class Kill(AtProcess):
    name, rank = "kill", 46
    aims: ClassVar[tuple[Aim, ...]] = (Aim.NOTHING, Aim.COMMAND)

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        return cls.at_each_command(sites)

    def strike(self) -> str:
        self.expose()
        self.victim = self.choose_victim()
        time.sleep(self.trial.chance.uniform(0, 0.02))
        self.kill(self.victim)
        return "killed with input in hand"


class WipeState(Kill):
    name, rank = "wipe-state", 42
    option = "wipe-state"

    def strike(self) -> str:
        proof = super().strike()
        self.pipeline.supervisor.wipe(self.victim)
        return f"{proof}, and restarted with an empty RIG_STATE_DIR"


class IdleRestart(AtProcess):
    """A restart with nothing new to read must save its position as it found it."""

    name, rank = "idle-restart", 21

    def strike(self) -> str:
        pipeline, instance = self.pipeline, self.choose_victim()
        idle = BRIEF_SECONDS + pipeline.watch.cadence
        with pipeline.inflow.paused():
            self.wait.rest("it to fall idle", idle)
            self.await_process(instance)
            self.terminate(instance)
            instance.wanted = True
            self.wait.until("it to ask for input", pipeline.is_working, self.trial.limits.deadline)
            self.wait.rest("it to save its position", idle)
        self.expose()
        self.await_process(instance)
        self.kill(instance)
        return "stopped when idle, restarted with no new input, and killed as input came"


class IdlePartition(AtProcess):
    """What it knows of a partition must outlast that partition's silence."""

    name, rank = "idle-partition", 7

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        if sites.layout.has_idle_partition:
            yield from super().cases(sites)
        else:
            yield Case(Key(cls.name, ""), why_not=_NEEDS_A_WORKLOAD)

    def strike(self) -> str:
        pipeline, seconds = self.pipeline, self.pipeline.spec.watch
        if not pipeline.job.idle_stretch:
            raise NotApplicable(_NEEDS_A_WORKLOAD)
        with pipeline.inflow.idling(seconds):
            self.wait.rest("a partition's silence", seconds)
            self.expose()
            self.kill_all()
        return f"killed when one partition had been silent for {seconds:g} s, and the rest had not"


class LateKill(AtProcess):
    """Rows that it has set aside for later must not live in its memory alone."""

    name, rank = "late-kill", 13
    needs_recovery = True

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        if not sites.overtaking:
            yield Case(Key(cls.name, ""), why_not="no row was seen to be overtaken by later ones")
        for lead in sites.overtaking[:_MOST_LATE_KILLS]:
            fault = Fault("", cls.name, lead=Fault.parse(lead) if lead else None)
            yield Case(Key(cls.name, "", lead), (fault,) * 2)
        # It may record its progress just before it gets back to those rows, and not just after.
        records = [s for s in sites if s.steady and s.lasting and not s.writes_rows]
        for lead, site in product([lead for lead in sites.overtaking if lead][:2], records):
            fault = Fault(site.name, "kill-after", lead=Fault.parse(lead))
            yield Case(Key(cls.name, site.name, lead), (fault,))
        for lead in sites.overtaking[_MOST_LATE_KILLS:]:
            why = f"it is tried after the first {_MOST_LATE_KILLS} faults that made rows late"
            yield Case(Key(cls.name, "", lead), same_as=why)

    def strike(self) -> str:
        pipeline = self.pipeline
        self.trial.await_progress("later rows", pipeline.catch_up())
        self.wait.until("a row to be overtaken", pipeline.overtaken, 3 * BRIEF_SECONDS)
        late = set(pipeline.overtaken())
        self.wait.rest("it to record its progress", 0.2)
        if not late.intersection(pipeline.awaited()):
            raise NotReached("no row was late")
        self.at_risk = True
        self.kill_all()
        return "killed while rows that later ones had overtaken were still to come"


class Rebalance(AtProcess):
    """One of several instances leaves, and joins again once another has taken its partitions."""

    name, rank = "rebalance", 3

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        if sites.layout.instances == 1:
            yield Case(Key(cls.name, ""), why_not="it needs --instances 2 or more")
        elif not sites.layout.has_partitions:
            yield Case(Key(cls.name, ""), why_not="its input has no partitions to move")
        else:
            yield Case(Key(cls.name, ""), (Fault("", cls.name),) * 3, essential=True, crash=True)

    def strike(self) -> str:
        pipeline, deadline = self.pipeline, self.trial.limits.deadline
        instances = pipeline.instances

        def partitions(instance: Instance, since: float) -> set[int]:
            """Those of the input from which it has been given records."""
            given = (cursor for cursor in instance.cursors if cursor.given_at > since)
            return {c.partition for c in given if pipeline.stage.input_places.has_any([c.log])}

        self.wait.until("all to join", lambda: all(i.has_joined for i in instances), deadline)
        # What an instance loaded as it joined must have had time to go stale.
        since = time.time()
        self.trial.await_progress("all of them to work", pipeline.catch_up())
        self.expose()
        if not (owners := [i for i in instances if partitions(i, since)]):
            raise FaultNotProven("no instance was seen to read the input")
        self._leaver = leaver = self.trial.chance.choice(owners)
        owned, in_a_group = partitions(leaver, since), bool(leaver.members)
        how = self.terminate(leaver)
        pipeline.processes.end_sessions(leaver, static_too=True)
        left = time.time()

        def moved() -> set[int]:
            return owned & {n for i in instances for n in partitions(i, left)}

        patience = deadline if in_a_group else max(10, 3 * pipeline.usual_recovery)
        if not self.wait.until("a partition to move", moved, patience) and not moved():
            if in_a_group:
                raise FaultNotProven(f"no partition moved in {patience:g} s")
            raise NotApplicable("each instance has fixed partitions, so none moved")
        numbers = ", ".join(map(str, sorted(moved())))
        return f"instance {leaver.number} left ({how}), and partition {numbers} moved to another"

    def heal(self) -> None:
        pipeline, leaver = self.pipeline, self._leaver
        self.trial.await_progress("the rest to take over", pipeline.catch_up())
        leaver.wanted, since = True, time.time()
        self.wait.until("it to join", lambda: leaver.has_joined, self.trial.limits.deadline)
        patience = max(5, 2 * pipeline.usual_recovery)
        back = self.wait.until("a partition", lambda: leaver.was_given_input(since), patience)
        self.proof += "; it joined again" + (" and took some back" if back else "")

    def cancel(self) -> None:
        if leaver := getattr(self, "_leaver", None):
            leaver.wanted = True
