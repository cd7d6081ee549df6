"""An input that threads write, since a pipeline can make a writer wait for any length of time."""

import itertools
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from threading import Condition, Event, Thread
from typing import TYPE_CHECKING, ClassVar

from rig.adapters._input import LATE_COMMITS, UNSORTED_NAMES, BaseInput, Feeding, Message

if TYPE_CHECKING:
    from rig.servers import Namespace

_TRIES = 5
_BLOCKED_SECONDS = 0.5
"""A writer that gets nowhere for this long is taken to be waiting for the pipeline."""
_COMMIT_SECONDS = 10
_LATE_SECONDS = 0.25
_LONGEST_LATENESS = 3
_PATIENT_EVERY = 4
"""So often, a late transaction waits until the pipeline has read what has overtaken it."""
_POLL_SECONDS = 0.05
_PUNCTUAL_SECONDS = 0.3


class RolledBack(Exception):
    """A commit has failed, and is known to have had no effect."""


class Writer(ABC):
    """One connection."""

    def stage(self, messages: Sequence[Message]) -> None:  # noqa: B027
        """Do whatever no reader sees yet. After an error, a new writer tries again."""

    @abstractmethod
    def commit(self, messages: Sequence[Message]) -> None:
        """Show the messages to readers. It is tried again only after `RolledBack`."""

    def close(self) -> None:  # noqa: B027
        """Take back whatever is staged, and release the connection."""


class QueuedInput(BaseInput):
    """Each partition has a writer of its own if a feature lets them overtake each other."""

    linger: ClassVar[float] = 0
    """For how many seconds messages gather before they are written together."""
    largest_batch: ClassVar[int] = 5000

    def __init__(self, namespace: Namespace, feeding: Feeding) -> None:
        super().__init__(namespace, feeding)
        self.fresh_at = 0.0
        self.closed = Event()
        self._queues: list[deque[Message]] = [deque() for _ in range(self.writers())]
        """A message stays in its queue until it is committed."""
        self._threads: list[Thread] = []
        self._state = Condition()
        self._error: Exception | None = None
        self._delivered = self._committing = self._holds = self._flushes = 0
        self._is_held = False
        self._late: deque[Message] | None = None
        """The queue whose transaction is being kept open."""
        self._next_late_at, self._lates = 0.0, itertools.count()

    @abstractmethod
    def connect(self, number: int) -> Writer:
        """A connection for the writer of this number."""

    def writers(self) -> int:
        return self.feeding.partitions if self._overtakes else 1

    @property
    def _overtakes(self) -> bool:
        return bool({LATE_COMMITS, UNSORTED_NAMES} & {*self.features} & {*self.feeding.features})

    @property
    def undelivered(self) -> int:
        return sum(map(len, self._queues))

    def send(self, messages: Iterable[Message]) -> None:
        if self._error:
            raise ConnectionError(f"Cannot feed `{self.name}`: {self._error}")
        with self._state:
            for message in messages:
                self._queues[message.partition % len(self._queues)].append(message)
            self._state.notify_all()
        for number in range(len(self._threads), len(self._queues)):
            self._threads.append(Thread(target=self._work, args=(number,), daemon=True))
            self._threads[-1].start()

    def flush(self) -> None:
        with self._state:
            self._flushes += 1
            self._state.notify_all()
            while any(queue for queue in self._queues if queue is not self._late):
                before = self._delivered, self._late is None
                if not self._state.wait_for(
                    lambda: (self._delivered, self._late is None) != before,  # noqa: B023
                    _BLOCKED_SECONDS,
                ):
                    break
            self._flushes -= 1
        self.send(())

    def abort(self, messages: Iterable[Message]) -> None:
        def stage_only(batch: list[Message]) -> None:
            # If a constraint refuses the rows, that ends the transaction just as well.
            with suppress(Exception), closing(self.connect(0)) as writer:
                writer.stage(batch)

        Thread(target=stage_only, args=(list(messages),), daemon=True).start()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._state:
            self._is_held, self._holds = True, self._holds + 1
            self._state.wait_for(lambda: not self._committing, _COMMIT_SECONDS)
        try:
            yield
        finally:
            with self._state:
                self._is_held = False
                self._state.notify_all()

    def close(self) -> None:
        with self._state:
            self.closed.set()
            self._state.notify_all()
        for thread in self._threads:
            thread.join(_BLOCKED_SECONDS)

    def _work(self, number: int) -> None:
        queue, failures = self._queues[number], 0
        while not self.closed.is_set() and not self._error:
            with self._state:
                self._state.wait_for(lambda: not self._is_held)
                holds = self._holds
            try:
                with closing(self.connect(number)) as writer:
                    while (batch := self._next_batch(queue)) and self._write(
                        writer, batch, queue, holds
                    ):
                        failures = 0
            except Exception as error:
                failures += holds == self._holds
                if failures >= _TRIES:
                    self._error = self._error or error

    def _next_batch(self, queue: deque[Message]) -> list[Message]:
        with self._state:
            self._state.wait_for(lambda: queue or self.closed.is_set())
            self._state.wait_for(
                lambda: self._flushes or len(queue) >= self.largest_batch, self.linger
            )
            return [] if self.closed.is_set() else list(itertools.islice(queue, self.largest_batch))

    def _write(
        self, writer: Writer, batch: list[Message], queue: deque[Message], holds: int
    ) -> bool:
        """Return False if the input has been held since the writer connected."""
        writer.stage(batch)
        self._be_late(queue)
        with self._state:
            if holds != self._holds:
                return False
            self._committing += 1
        try:
            writer.commit(batch)
        except RolledBack:
            raise
        except Exception as error:
            self._error = error
            raise
        else:
            with self._state:
                for _ in batch:
                    queue.popleft()
                self._delivered, self.fresh_at = self._delivered + len(batch), time.time()
        finally:
            with self._state:
                self._committing -= 1
                self._state.notify_all()
        return True

    def _be_late(self, queue: deque[Message]) -> None:
        """Now and then, keep one transaction open while the other writers commit later rows."""
        if not self._overtakes or len(self._queues) == 1:
            return
        with self._state:
            if self._late is not None or time.monotonic() < self._next_late_at:
                return
            self._late = queue
            self._state.notify_all()
            began = time.time()
            self._state.wait_for(self.closed.is_set, _LATE_SECONDS)
            overtaken_at = self.fresh_at
            if overtaken_at > began and next(self._lates) % _PATIENT_EVERY == 0:
                while self.read_at < overtaken_at and time.time() < began + _LONGEST_LATENESS:
                    if self._state.wait_for(self.closed.is_set, _POLL_SECONDS):
                        break
                self._state.wait_for(self.closed.is_set, _POLL_SECONDS)  # The read must have run.
            self._late, self._next_late_at = None, time.monotonic() + _PUNCTUAL_SECONDS
