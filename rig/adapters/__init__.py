"""The built-in connectors: one package for each store, with a reader that shares no code with them.

The names here are the logic that several stores need. A third party's store may use them too.
"""

from rig.adapters._input import BaseInput, Message
from rig.adapters._output import BaseOutput, double_quoted
from rig.adapters._polling import BATCH_RECORDS, InputLost, PollingSource, source_claim
from rig.adapters._queued_input import QueuedInput, Writer
from rig.adapters._staging import Handle, StagingSink, two_phase_claim
from rig.adapters._table_input import TableInput
from rig.adapters._upsert import VERSIONS_PER_OPEN, VersionedSink, upsert_claim

__all__ = [
    "BATCH_RECORDS",
    "VERSIONS_PER_OPEN",
    "BaseInput",
    "BaseOutput",
    "Handle",
    "InputLost",
    "Message",
    "PollingSource",
    "QueuedInput",
    "StagingSink",
    "TableInput",
    "VersionedSink",
    "Writer",
    "double_quoted",
    "source_claim",
    "two_phase_claim",
    "upsert_claim",
]
