"""What a connector implements and claims, and what a pipeline made of them can promise."""

from rig.connector.analyser import Analysis, analyse
from rig.connector.base import (
    CommittingSink,
    Context,
    Json,
    Record,
    Sink,
    Source,
    StagedDataLost,
    through_json,
)
from rig.connector.capabilities import Capabilities, Guarantee
from rig.connector.committer import Committer
from rig.connector.projection import (
    CheckpointStore,
    Cursor,
    Entry,
    PermanentError,
    ReplaySource,
)

__all__ = [
    "Analysis",
    "Capabilities",
    "CheckpointStore",
    "Committer",
    "CommittingSink",
    "Context",
    "Cursor",
    "Entry",
    "Guarantee",
    "Json",
    "PermanentError",
    "Record",
    "ReplaySource",
    "Sink",
    "Source",
    "StagedDataLost",
    "analyse",
    "through_json",
]
