"""The reference cluster under a campaign. It forgets each fault at the next, and so can go on."""

from collections import Counter

from rig.faults import Fault
from rig.qualify.catalogue import families
from rig.qualify.catalogue.cluster import OnTheWire
from rig.qualify.cluster.subject import ReferenceCluster
from rig.qualify.record.history import Inapplicable
from rig.qualify.trial.subject import Goal, Stop
from rig.servers import Namespace
from rig.verdict import Verdict

_FALSE_STARTS = 5
_WATCHED_CHECKPOINTS = 3


class CampaignCluster(ReferenceCluster):
    def await_first_output(self) -> None:
        def has_output() -> bool:
            if len(self.journal.find("restarting")) >= _FALSE_STARTS:
                raise Stop(Verdict.INCONCLUSIVE, f"It failed {_FALSE_STARTS} times.")
            return bool(self.journal.find("confirmed", records=bool))

        with self.script("The job never started", Verdict.INCONCLUSIVE) as run:
            run.until(has_output, "its first output")
        with self.script("The job stalled with no fault"):
            unseen = [store for store, writes in self.routine_writes().items() if not writes]
        wire_faults = [family for family in families("cluster") if issubclass(family, OnTheWire)]
        for store in unseen:
            why = f"the proxy at {store}.url saw no writes by the sink"
            for family in wire_faults:
                self.folder.record(Inapplicable(str(Fault(store, family.name)), why))

    def expose(self) -> bool:
        self._forget()
        return super().expose()

    def close_input(self) -> Goal:
        # A lost reply can orphan a stage, which a sink need not notice until it next opens.
        self._forget()
        with self.script("The job did not finish") as run:
            self.cluster.start("coordinator")
            run.wait("deployed")
        return super().close_input()

    def routine_writes(self) -> dict[str, list[str]]:
        """Watch a few checkpoints. Return the requests to each store that change state in each."""
        self._forget()
        self.controls.progress(_WATCHED_CHECKPOINTS + 1)
        return {store: _repeated_writes(found) for store, found in self.namespaces.items()}

    def _forget(self) -> None:
        self.journal.forget()
        for namespace in self.namespaces.values():
            if namespace.proxy:
                namespace.proxy.clear()


def _repeated_writes(namespace: Namespace) -> list[str]:
    requests = namespace.proxy.requests if namespace.proxy else []
    counts = Counter(request.name for request in requests if request.changes_state)
    return sorted(name for name, count in counts.items() if count >= _WATCHED_CHECKPOINTS)
