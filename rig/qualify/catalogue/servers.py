"""Faults that are aimed at a whole server. The trial has that server to itself."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, ClassVar

from rig.connector import CommittingSink
from rig.faults import Fault
from rig.faults.processes import restart_server, server_paused
from rig.qualify.catalogue.family import BRIEF_SECONDS, Aim, Case, Family, Key

if TYPE_CHECKING:
    from rig.qualify.explore.sitemap import SiteMap


class AtServer(Family):
    aims = (Aim.RESOURCE,)
    subjects: ClassVar[tuple[str, ...]] = ("pipeline", "cluster")
    disrupts_server = True
    weight: ClassVar[float]

    @classmethod
    def targets(cls, sink: CommittingSink, stores: Sequence[str]) -> Mapping[str, float]:
        return dict.fromkeys(["kafka", *stores], cls.weight)

    @classmethod
    def cases(cls, sites: SiteMap) -> Iterator[Case]:
        for resource, why_not in sites.layout.servers.items():
            key = Key(cls.name, resource)
            yield (
                Case(key, why_not=why_not)
                if why_not
                else Case(key, (Fault(resource, cls.name),) * 2)
            )


class ServerPause(AtServer):
    name, rank, weight = "server-pause", 6, 2

    def arm(self) -> None:
        self._pause = ExitStack()

    def strike(self) -> str:
        self.expose()
        self.trigger()
        self._pause.enter_context(server_paused(self.trial.subject.namespaces[self.fault.target]))
        return f"{self.fault.target} was frozen, and left a query unanswered"

    def heal(self) -> None:
        # The rig cannot tend the subject meanwhile, since its own reader would hang too.
        time.sleep(max(0, self.at + 1.5 * BRIEF_SECONDS - self.trial.folder.now()))
        self._pause.close()

    def cancel(self) -> None:
        self._pause.close()


class ServerRestart(AtServer):
    name, rank, weight = "server-restart", 5, 0.5

    def strike(self) -> str:
        self.expose()
        self.trigger()
        with self.trial.subject.holding_input():
            restart_server(self.trial.subject.namespaces[self.fault.target])
        return f"{self.fault.target} was killed, refused a connection, and came back"
