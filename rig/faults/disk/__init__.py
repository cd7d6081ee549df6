"""Makes the file calls of an unmodified program a source of sites, as a proxy does its requests."""

from rig.faults.disk.disk import Disk
from rig.faults.disk.tracer import TracedProcess

__all__ = ["Disk", "TracedProcess"]
