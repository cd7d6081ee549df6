"""All of a pipeline's inputs, fed as if they were one."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import groupby

from rig.adapters._input import ABORTED_INPUT, EMPTY_TRANSACTIONS, BaseInput, LogInput, Message
from rig.faults.wire.intake import Member
from rig.qualify.pipeline.litter import LITTER, Litter


class Inputs:
    def __init__(self, each: Sequence[BaseInput]) -> None:
        self.each = each
        self.have_offsets = all(input.has_offsets for input in each)
        self.logs = [input for input in each if isinstance(input, LogInput)]
        self._litter = [Litter(()) for _ in each]
        self._has_litter = self._has_empty_transaction = False

    @property
    def undelivered(self) -> int:
        return sum(input.undelivered for input in self.each)

    @property
    def fresh_at(self) -> float:
        return max((input.fresh_at for input in self.each), default=0)

    @property
    def trouble(self) -> str:
        return next((input.trouble for input in self.each if input.trouble), "")

    @property
    def features_sent(self) -> list[str]:
        """Those that are sent now and then, and so might never have been."""
        litter = {name for own in self._litter for name in own.sent}
        return sorted(litter | {EMPTY_TRANSACTIONS} if self._has_empty_transaction else litter)

    def begin_litter(self) -> None:
        """Not from the start, or a pipeline that dies of it would look like one that never ran."""
        if not self._has_litter:
            self._has_litter = True
            self._litter = [Litter({*LITTER} & {*input.feeding.features}) for input in self.each]

    def surplus(self) -> int:
        """How many more records its logs hold than were sent. A failover can repeat a batch."""
        return sum(log.surplus() for log in self.logs)

    def note_read(self) -> None:
        for input in self.each:
            input.read_at = time.time()

    def send(self, messages: Iterable[Message]) -> None:
        if len(self.each) == 1:
            self.each[0].send(self._litter[0].among(messages))
            return
        for number, run in groupby(messages, lambda message: message.input):
            self.each[number].send(self._litter[number].among(run))

    def flush(self) -> None:
        for input in self.each:
            input.flush()

    def abort(self, messages: Iterable[Message]) -> None:
        found = list(messages)
        for number, input in enumerate(self.each):
            own = [message for message in found if message.input == number]
            if own and ABORTED_INPUT in input.feeding.features:
                input.abort(own)
            if EMPTY_TRANSACTIONS in input.feeding.features:
                self._has_empty_transaction |= input.write_empty_transaction()

    @contextmanager
    def held(self) -> Iterator[None]:
        with ExitStack() as holds:
            for input in self.each:
                holds.enter_context(input.held())
            yield

    def end_sessions(self, members: Collection[Member]) -> list[Member]:
        return [member for input in self.each for member in input.end_sessions(members)]

    def acknowledged(self) -> int | None:
        counts = [input.acknowledged() for input in self.each]
        return None if None in counts else sum(filter(None, counts))
