"""What the two-phase sinks share: naming a stage, and telling an orphan from a neighbour's work."""

import hashlib
import json
import re
import secrets
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any

from rig.connector import Capabilities, CommittingSink, Context, Guarantee, Record

type Handle = dict[str, Any]
"""A stage's `name`, and whatever else its store needs in order to commit it."""


def two_phase_claim(name: str) -> Capabilities:
    return Capabilities(name, Guarantee.EXACTLY_ONCE, fenced=True, detects_loss=True)


class StagingSink(CommittingSink):
    """Holds one checkpoint's records in memory, then stages them under a name of their own.

    A name is never used twice, so a checkpoint number may be, and a late request from a dead
    predecessor can reach only what that predecessor staged.
    """

    def __init__(self, *target: str) -> None:
        """`target` names the output, so that two sinks of one job keep apart."""
        self.resources = ExitStack()
        self._target = target
        self._records: list[Record] = []

    @abstractmethod
    def connect(self) -> None:
        """Connect, leaving in `self.resources` whatever `close` must release."""

    @abstractmethod
    def stage(self, name: str, records: Sequence[Record]) -> Handle:
        """Make the records durable but invisible, and return their handle."""

    @abstractmethod
    def staged(self) -> Iterable[Handle]:
        """List the unsettled stages, anyone's, each with as much of its handle as `abort` needs."""

    def open(self, context: Context) -> None:
        self.context = context
        # A digest fits any store's rules for names, and is never a prefix of another.
        digest = hashlib.sha256(json.dumps([context.job, *self._target]).encode()).hexdigest()
        self.job_prefix = f"rig1-{digest[:20]}-"
        self.connect()
        for found in list(self.staged()):
            if self._is_orphan(found):
                self.abort(found)

    def _is_orphan(self, found: Handle) -> bool:
        ours = re.fullmatch(rf"{self.job_prefix}(\d+)-(\d+)-\d+-\w+", found["name"])
        return (
            ours is not None
            and self.context.owns(int(ours[1]))
            # A later attempt is our successor, and we are its zombie.
            and int(ours[2]) <= self.context.attempt
            and not any(found.items() <= handle.items() for handle in self.context.pending)
        )

    def write(self, records: Sequence[Record]) -> None:
        self._records += records

    def prepare(self, checkpoint: int) -> Handle | None:
        if not self._records:
            return None
        writer = f"{self.job_prefix}{self.context.subtask}-{self.context.attempt}"
        handle = self.stage(f"{writer}-{checkpoint}-{secrets.token_hex(8)}", self._records)
        self._records = []
        return handle

    def close(self) -> None:
        self.resources.close()
