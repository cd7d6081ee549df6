"""Tells that a process reads its input, where no request has an offset in it to show that."""

import struct
import time
from collections.abc import Collection

from rig.faults.wire import Request
from rig.faults.wire.intake import Intake
from rig.qualify.pipeline.inputs import Inputs
from rig.qualify.pipeline.places import Places

UNMARKED = "(an input without offsets)"
"""The log under which it keeps its one cursor."""


def spellings(value: object) -> tuple[bytes, ...]:
    """The ways in which a server may send a value: as text, or a whole number in eight bytes."""
    if value is None:
        return ()
    is_wide = isinstance(value, int) and 2**31 <= value < 2**63
    return str(value).encode(), *(struct.pack(order, value) for order in ("<q", ">q") if is_wide)


class Uptake:
    """A process has data once it reads after new input has come, or writes to an output.

    Where its reading cannot be seen, or it is one of several commands, any request stands for one
    that reads.
    """

    def __init__(
        self,
        intake: Intake,
        inputs: Places,
        outputs: Places,
        fed: Inputs,
        landmarks: Collection[bytes],
        any_request_reads: bool,
    ) -> None:
        self._intake, self._inputs, self._outputs, self._fed = (
            intake,
            inputs,
            outputs,
            fed,
        )
        self._landmarks, self.any_request_reads = landmarks, any_request_reads
        self.begin_process()
        intake.on_reply = self._hear_reply

    def begin_process(self) -> None:
        self._given_at = 0.0
        self.has_read = self.has_worked = False
        self.saw_start = False
        """Whether it has been sent one of the input's first messages."""

    def assume_reading(self) -> None:
        self._intake.asked(UNMARKED, 0, 0)

    def note_rows(self) -> None:
        self.has_worked = True
        self._note_reading(has_data=True)

    def hear(self, request: Request) -> None:
        writes_rows = request.changes_state and self._outputs.touched_by(request)
        reads = self._inputs.touched_by(request)
        self.has_worked |= writes_rows or (
            self.any_request_reads and self.has_read and request.lasting
        )
        self.has_read |= reads
        if reads or writes_rows or self.any_request_reads:
            self._note_reading(has_data=writes_rows)

    def _hear_reply(self, touches: Collection[str], data: bytes) -> None:
        if self._inputs.has_any(touches):
            self.has_read = True
            self.saw_start |= any(map(data.__contains__, self._landmarks))
            self._note_reading(has_data=False)

    def _note_reading(self, has_data: bool) -> None:
        self.assume_reading()
        if not has_data:
            self._fed.note_read()
        if has_data or self._fed.fresh_at > self._given_at:
            self._given_at = time.time()
            self._intake.given(UNMARKED, 0)
