"""Check that a connector keeps its delivery guarantee against real servers when things crash."""

from rig.connector import (
    Capabilities,
    CommittingSink,
    Context,
    Guarantee,
    Record,
    Sink,
    Source,
    StagedDataLost,
)

__all__ = [
    "Capabilities",
    "CommittingSink",
    "Context",
    "Guarantee",
    "Record",
    "Sink",
    "Source",
    "StagedDataLost",
]
