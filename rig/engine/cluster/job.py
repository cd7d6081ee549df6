"""What every member of a cluster is told when it starts."""

import secrets
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from rig.engine.dag import Dag
from rig.engine.state import KEY_GROUPS
from rig.faults import Journal

TICK_SECONDS = 0.02
HEARTBEAT_SECONDS = 0.2


@dataclass(frozen=True, slots=True)
class Job:
    dag: Dag = field(repr=False)
    directory: Path
    """Holds the checkpoints and the journal. A job that starts on a used one carries on from it."""
    _: KW_ONLY
    name: str = "job"
    """What connectors see as `context.job`, so unique among the jobs that share a store."""
    workers: int = 2
    parallelism: int = 4
    interval: float = 0.1
    """Seconds from one checkpoint's confirmation to the next one's barrier."""
    restarts: int | None = 10
    """How often errors may restart the job with no checkpoint in between. None is no limit."""
    silence: float = 10
    """Seconds without a heartbeat after which a worker counts as lost."""
    secret: bytes = field(default_factory=secrets.token_bytes, repr=False)

    def __post_init__(self) -> None:
        if self.workers < 1 or not 1 <= self.parallelism <= KEY_GROUPS:
            raise ValueError(f"A job needs a worker, and a parallelism from 1 to {KEY_GROUPS}.")
        if not self.dag.nodes:
            raise ValueError("The job is empty. Start with dag.source(...).")

    def journal(self, by: str = "rig") -> Journal:
        return Journal(self.directory / "journal.jsonl", by)
