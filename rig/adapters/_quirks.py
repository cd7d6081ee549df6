"""What is peculiar to a store under faults. One that has any defines `Quirks` in `quirks`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rig.adapters._output import adapter_class

if TYPE_CHECKING:
    from rig.faults.wire import Request


class BaseQuirks:
    confuses_late_requests = False
    """Whether the protocol itself lets a late request harm a sender that is still alive."""

    def spares(self, request: Request, action: str) -> bool:
        """Whether to plan no such fault, although the proxy could make one."""
        return False

    def explain_stall(self, requests: Sequence[Request]) -> str:
        """A hint, if the last requests of a stalled client look like a known bug."""
        return ""


def quirks_of(store: str) -> BaseQuirks:
    try:
        found: type[BaseQuirks] = adapter_class(store, "quirks", "Quirks")
    except LookupError:
        found = BaseQuirks
    return found()
