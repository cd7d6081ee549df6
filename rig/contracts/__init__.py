"""The shared suites. Subclass one, state a claim, and supply a fixture called `subject`."""

from rig.contracts.at_least_once import AtLeastOnceContract
from rig.contracts.projection import (
    CheckpointStoreContract,
    CursorContract,
    ReplaySourceContract,
)
from rig.contracts.sink import SinkContract
from rig.contracts.source import SourceContract
from rig.contracts.subjects import (
    CheckpointStoreSubject,
    JournalSubject,
    SinkSubject,
    SourceSubject,
)
from rig.contracts.upsert import UpsertContract

__all__ = [
    "AtLeastOnceContract",
    "CheckpointStoreContract",
    "CheckpointStoreSubject",
    "CursorContract",
    "JournalSubject",
    "ReplaySourceContract",
    "SinkContract",
    "SinkSubject",
    "SourceContract",
    "SourceSubject",
    "UpsertContract",
]
