"""A proxy that names each request on the wire, so that a fault can be aimed at it."""

from rig.faults.wire.fault import WireFault
from rig.faults.wire.proxy import Proxy
from rig.faults.wire.request import Action, Request, Role, Window

__all__ = ["Action", "Proxy", "Request", "Role", "Window", "WireFault"]
