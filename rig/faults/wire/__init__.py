"""A proxy that names each request on the wire, so that a fault can be aimed at it."""

from rig.faults.wire.fault import WireFault
from rig.faults.wire.proxy import Proxy
from rig.faults.wire.request import Action, Request, Role, Window
from rig.faults.wire.tap import Tap

__all__ = ["Action", "Proxy", "Request", "Role", "Tap", "Window", "WireFault"]
