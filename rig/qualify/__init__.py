"""Scenarios and campaigns, on the reference engine or on any command."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rig.qualify.api import qualify

__all__ = ["qualify"]


def __getattr__(name: str) -> Any:
    # Lazy, because `rig report` must work where no driver is installed.
    if name != "qualify":
        raise AttributeError(name)
    from rig.qualify.api import qualify

    return qualify
