"""What a pipeline takes up on the machine, and whether a second copy would collide with it."""

from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

import psutil

from rig.faults.disk import Disk
from rig.faults.wire.folding import ANYTHING
from rig.qualify.pipeline.stage import Stage
from rig.qualify.pipeline.supervisor import Instance

_FILES_LISTED = 10
_USUAL_EPHEMERAL_PORTS = range(32768, 65536)


class Footprint:
    def __init__(self, stage: Stage, has_own_servers: bool) -> None:
        """If each trial starts servers of its own, they count too."""
        self._stage, self._has_own_servers = stage, has_own_servers
        self.start_cpu = 0.0
        self.memory = 0
        self.fixed: set[str] = set()
        self.holds: set[str] = set()
        self.blind = Disk.obstacle() or ""
        self._files: set[str] = set()

    @property
    def files(self) -> list[str]:
        """Some of the files that it has written outside the folders that are watched."""
        found = (
            what.removeprefix("the ") for what in sorted(self.fixed) if what.startswith("the file ")
        )
        return list(islice(found, _FILES_LISTED))

    def measure(self, instances: list[Instance]) -> None:
        cpu, memory = 0.0, 0
        if not (launched := {p for i in instances if i.launch for p in i.launch.processes()}):
            return
        servers = psutil.Process().children(recursive=True) if self._has_own_servers else []
        for process in launched.union(servers):
            with suppress(psutil.Error):
                cpu += sum(process.cpu_times()[:4])
                memory += process.memory_info().rss
        for process in launched:
            with suppress(psutil.Error):
                listening = (s for s in process.net_connections("tcp") if s.status == "LISTEN")
                ports = {socket.laddr.port for socket in listening} - self._stage.ports
                self.fixed |= {f"port {port}" for port in ports if port not in _ephemeral_ports()}
        self.start_cpu = self.start_cpu or round(cpu, 2)
        self.memory = max(self.memory, memory)

    def note_names(self, instances: list[Instance]) -> None:
        for instance in instances:
            for resource, proxy in instance.proxies.items():
                is_shared = not self._stage.namespaces[resource].has_server_to_itself
                for claim in proxy.intake.claims if is_shared else ():
                    self._note(claim, claim)
            if disk := instance.disk:
                for path in map(Path, disk.elsewhere - disk.temporary - self._files):
                    if not path.is_dir():  # Copies can share a folder, as they do /tmp.
                        self._note(f"the file {path}", path.name)
                    self._files.add(str(path))

    def _note(self, what: str, name: str) -> None:
        if self._stage.job_name not in what:
            looks_generated = ANYTHING in self._stage.fold.name(name)
            (self.holds if looks_generated else self.fixed).add(what)


@cache
def _ephemeral_ports() -> range:
    """The kernel hands these out to whoever asks for any free port."""
    try:
        first, last = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    except OSError:
        return _USUAL_EPHEMERAL_PORTS
    return range(first, last + 1)
