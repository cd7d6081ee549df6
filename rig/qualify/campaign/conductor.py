"""Makes a campaign's sink on empty namespaces, and runs one trial of it in a lane."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from rig.contracts import SinkSubject
from rig.faults.wire import Proxy
from rig.oracle import WORKLOADS, BadInput, WindowSum
from rig.qualify.campaign.options import Options
from rig.qualify.campaign.subject import CampaignCluster
from rig.qualify.cluster.subject import ClusterSpec
from rig.qualify.explore.lane import Lane
from rig.qualify.trial.loop import Trial
from rig.servers import Namespace, Server
from rig.servers.discovery import names

WORKLOAD = cast(WindowSum, WORKLOADS[WindowSum.name])
_FOLDER = "tmp_path"


class SinkMaker:
    """Like a fixture, the function gets what its parameters name: stores, or an empty folder."""

    def __init__(self, function: Callable[..., SinkSubject]) -> None:
        if not callable(function):
            raise BadInput(f"{function!r} is not a function that returns a SinkSubject.")
        # Its annotations may name types that are imported only for a type checker.
        signature = inspect.signature(function, annotation_format=Format.STRING)
        parameters = signature.parameters.values()
        self._function = function
        self._wanted = [found.name for found in parameters if found.default is found.empty]
        self.stores = [name for name in self._wanted if name != _FOLDER]
        self.resources = list(dict.fromkeys(["kafka", *self.stores]))
        """Those of the sink, and that of the input."""
        known = names("rig.servers.recipes")
        if unknown := [name for name in self.stores if name not in known]:
            raise BadInput(
                f"The subject asks for {unknown[0]!r}. Name its parameters after stores: "
                f"{', '.join(known)}. For an empty folder, name one {_FOLDER}."
            )

    def borrow(self, servers: Mapping[str, Server], cleanup: ExitStack) -> dict[str, Namespace]:
        """An empty namespace on each server. The sink's are reached through a proxy."""
        namespaces = {name: cleanup.enter_context(s.namespace()) for name, s in servers.items()}
        for store in {*self.stores} & {*names("rig.faults.wire.dialects")}:
            namespace = namespaces[store]
            namespace.proxy = cleanup.enter_context(Proxy(store, namespace.host, namespace.port))
            namespace.url = namespace.url_via(namespace.proxy.port)
        return namespaces

    def make(self, namespaces: Mapping[str, Namespace], folder: Path) -> SinkSubject:
        offered = {**namespaces, _FOLDER: folder}
        return self._function(**{name: offered[name] for name in self._wanted})


@dataclass(frozen=True)
class CampaignConductor:
    maker: SinkMaker
    options: Options

    def __call__(self, lane: Lane) -> None:
        servers = lane.servers({name: name for name in self.maker.resources})
        namespaces = self.maker.borrow(servers, lane.cleanup)
        (folder := lane.scratch / "sink").mkdir()
        # An outage makes the job fail over and over, so only the deadline can give up on it.
        spec = ClusterSpec(
            workload=WORKLOAD, rate=self.options.rate, deadline=self.options.deadline, restarts=None
        )
        subject = CampaignCluster(
            spec, self.maker.make(namespaces, folder), namespaces, lane.folder
        )
        Trial(subject, lane.folder, lane, lane.order.limits).run(lane.order.first)
