"""What a pipeline takes up on the machine, and whether a second copy would collide with it."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from rig.faults.disk import Disk
from rig.faults.wire.folding import ANYTHING, Folding
from rig.qualify.pipeline.supervisor import Instance

_USUAL_EPHEMERAL_PORTS = range(32768, 65536)


class Footprint:
    def __init__(self, job_name: str, fold: Folding) -> None:
        self._job_name, self._fold = job_name, fold
        self.start_cpu = 0.0
        self.memory = 0
        self.fixed: set[str] = set()
        self.holds: set[str] = set()
        self.blind = Disk.obstacle() or ""
        self._files: set[str] = set()

    def measure(self, instances: list[Instance]) -> None:
        cpu, memory = 0.0, 0
        for process in (p for i in instances if i.launch for p in i.launch.processes()):
            with suppress(psutil.Error):
                cpu += sum(process.cpu_times()[:4])
                memory += process.memory_info().rss
                listening = (s for s in process.net_connections("tcp") if s.status == "LISTEN")
                ports = {socket.laddr.port for socket in listening}
                self.fixed |= {f"port {port}" for port in ports if port not in _ephemeral_ports()}
        self.start_cpu = self.start_cpu or round(cpu, 2)
        self.memory = max(self.memory, memory)

    def note_names(self, instances: list[Instance]) -> None:
        for instance in instances:
            for claim in instance.intake.claims:
                self._note(claim, claim)
            if disk := instance.disk:
                for path in map(Path, disk.elsewhere - disk.temporary - self._files):
                    if not path.is_dir():  # Copies can share a folder, as they do /tmp.
                        self._note(f"the file {path}", path.name)
                    self._files.add(str(path))

    def _note(self, what: str, name: str) -> None:
        if self._job_name not in what:
            looks_generated = ANYTHING in self._fold.name(name)
            (self.holds if looks_generated else self.fixed).add(what)


@cache
def _ephemeral_ports() -> range:
    """The kernel hands these out to whoever asks for any free port."""
    try:
        first, last = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    except OSError:
        return _USUAL_EPHEMERAL_PORTS
    return range(first, last + 1)
