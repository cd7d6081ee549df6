"""Drives one subtask of a sink as an engine would, and keeps the model of its output in step."""

import signal
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self, cast

import pytest

from rig.connector import Committer, CommittingSink, Context, Json
from rig.contracts.launcher import ConnectorFailed, Instance
from rig.contracts.outputs import Defects, Output, plural, show
from rig.contracts.subjects import SinkSubject
from rig.contracts.trial import Trial, Violation

Ending = Literal["kill", "close"]
ENDINGS: tuple[Ending, ...] = ("kill", "close")


class SinkDriver(ABC):
    """The first write opens the sink, if `open` has not."""

    def __init__(
        self, trial: Trial, subject: SinkSubject, output: Output, context: Context | None = None
    ) -> None:
        self.trial, self.subject, self.output = trial, subject, output
        self.context = context or Context(trial.new_job())
        self.label = ""
        """Tells this driver's steps from another's."""
        self.instance: Instance | None = None
        self.unsaved: list[Any] = []
        """What this instance has been given since its last checkpoint."""
        self._opens = 0

    def sibling(self, context: Context | None = None, label: str = "") -> Self:
        """Another writer to the same output: by default, a new job."""
        other = type(self)(self.trial, self.subject, self.output, context)
        other.label = label
        return other

    def open(self) -> None:
        self.instance, self.unsaved = self.trial.launch(self.subject.create), []
        context = replace(self.context, attempt=self.context.attempt + self._opens)
        self._opens += 1
        self._open(context)

    def write(self, records: Sequence[Any]) -> None:
        if not self.instance:
            self.open()
        self._note(f"write {show(records) or 'an empty batch'}")
        self.output.sent(records)
        self.unsaved += records
        self.call("write", list(records))

    def end(self, how: Ending) -> None:
        if instance := self.instance:
            try:
                if how == "close" and instance.status is None:
                    self._note("close")
                    self.call("close")
                elif instance.status is None:
                    self._note("SIGKILL")
            finally:
                self.instance = None
                self.trial.kill(instance)

    def restart(self, how: Ending = "kill") -> None:
        self.end(how)
        self.open()

    def freeze(self) -> Instance:
        """Stop the instance where it is, and disown it."""
        zombie, self.instance = cast(Instance, self.instance), None
        self._note("SIGSTOP")
        zombie.signal(signal.SIGSTOP)
        return zombie

    def fill_disk(self, room: int) -> None:
        """Let no file grow past `room` bytes, for as long as this instance lives."""
        self._note(f"the disk fills up: no file can grow past {room} bytes")
        self.call("fill_disk", room)

    def put(self, *batches: Sequence[Any]) -> None:
        """Take one checkpoint's records all the way to the output."""
        for records in batches:
            self.write(records)
        self.checkpoint()
        self.publish()

    def offer(self, *batches: Sequence[Any]) -> bool:
        """Put records that the sink may refuse loudly. If it does, go on without them."""
        if not self.instance:
            self.open()
        try:
            self.put(*batches)
        except ConnectorFailed as refusal:
            self._note(f"refused: {refusal}")
            self._give_up()
            self.restart()
            return False
        return True

    def deliver(
        self, batches: Sequence[Sequence[Any]], after_each: Callable[[], object] = tuple
    ) -> None:
        """Put the batches, rewinding to the last checkpoint after each loud failure."""
        remaining = list(batches)

        def attempt() -> None:
            if not self.instance:
                self.open()
            while remaining:
                # In two calls, so that a fault can fall between them.
                for part in filter(None, (remaining[0][:-1], remaining[0][-1:])):
                    self.write(part)
                self.checkpoint()
                del remaining[0]
                self._publish_with_one_retry()
                after_each()

        self.trial.restart_until_done(attempt, self._abandon)

    def read(self) -> list[Any]:
        try:
            seen = self.subject.read()
            return list(seen.items() if isinstance(seen, Mapping) else seen)
        except Exception as error:
            raise Violation(f"the output cannot be read: {error!r}") from error

    def verify(self) -> None:
        """Hold what a reader sees now against all that has been written and acknowledged."""
        defects = Defects()

        def only_short() -> bool:
            nonlocal defects
            defects = self.output.judge(self.read())
            return set(defects) == {"missing"}

        lag = max((namespace.visibility_lag for namespace in self.trial.namespaces), default=0)
        self.trial.eventually(only_short, lag)
        self.trial.note(f"read the output: {'wrong' if defects else 'right'}")
        if defects:
            raise Violation(str(defects))

    def assert_nothing_left(self) -> None:
        def leftovers() -> list[object]:
            found = [left for namespace in self.trial.namespaces for left in namespace.leftovers()]
            return [*found, *self.subject.leftovers()]

        # A server rolls a dead client's work back in its own time.
        if left := self.trial.eventually(leftovers, self.trial.deadline / 10):
            raise Violation(f"unfinished work is left in the store: {show(left)}")

    def call(self, method: str, *arguments: object) -> Any:
        return self.trial.call(cast(Instance, self.instance), method, *arguments)

    @abstractmethod
    def checkpoint(self) -> None:
        """Pass a barrier. What was written before it will not be written again."""

    def publish(self) -> None:  # noqa: B027
        """Tell the sink that its checkpoints are complete."""

    @abstractmethod
    def _open(self, context: Context) -> None: ...

    def _give_up(self) -> None:  # noqa: B027
        """Forget whatever a restart would otherwise try again."""

    def _publish_with_one_retry(self) -> None:
        try:
            self.publish()
        except ConnectorFailed as failure:
            if cast(Instance, self.instance).status is not None:
                raise
            self._note(str(failure))
            self.publish()

    def _abandon(self) -> None:
        # An engine closes a task that has failed, if its process is still there.
        with suppress(ConnectorFailed):
            self.end("close")

    def _note(self, step: str) -> None:
        self.trial.note(f"{self.label}: {step}" if self.label else step)


class FlushingDriver(SinkDriver):
    def checkpoint(self) -> None:
        if not self.instance:
            self.open()
        self._note("flush")
        self.call("flush")
        self.trial.note_checkpoint()
        self.output.acknowledged(self.unsaved)
        self.unsaved = []

    def _open(self, context: Context) -> None:
        self._note(f"open attempt {context.attempt}")
        self.call("open", context)


class CommittingDriver(SinkDriver):
    def __init__(
        self, trial: Trial, subject: SinkSubject, output: Output, context: Context | None = None
    ) -> None:
        super().__init__(trial, subject, output, context)
        self.saved: dict[int, Json] = {}
        """The handles in the last complete checkpoint, which a restart restores."""
        self.handles: dict[int, Json] = {}
        self._staged: dict[int, list[Any]] = {}
        self._committer = Committer(cast(CommittingSink, _Remote(self)))

    @property
    def pending(self) -> list[int]:
        """The checkpoints that this instance has prepared and not settled."""
        return list(self._committer.pending)

    def prepare(self, number: int | None = None, *, complete: bool = True) -> int:
        """Prepare a checkpoint and return its number. One that never completes is not restored."""
        if not self.instance:
            self.open()
        if self.pending:
            self._need_recoverable()
        number = next(self.trial.checkpoints) if number is None else number
        self._note(f"prepare checkpoint {number}{'' if complete else ', which never completes'}")
        self.handles[number] = self._committer.prepare(number)
        if complete:
            self.saved, self._staged[number] = self._committer.pending, self.unsaved
            self.trial.note_checkpoint()
        self.unsaved = []
        return number

    def stage(
        self, records: Sequence[Any], number: int | None = None, *, complete: bool = True
    ) -> int:
        self.write(records)
        return self.prepare(number, complete=complete)

    def commit(self, number: int) -> None:
        """Commit a checkpoint and those before it, or deliver its commit once more."""
        repeated = number not in self.pending and self.handles[number] is not None
        self._note(f"commit checkpoint {number}{' again' if repeated else ''}")
        if repeated:
            self.call("commit", self.handles[number])
        self._committer.commit(number)
        self._acknowledge([staged for staged in self._staged if staged <= number])

    def abort(self, number: int) -> None:
        """Abort a checkpoint, which therefore did not complete, or deliver its abort once more."""
        self._note(f"abort checkpoint {number}")
        if number not in self.pending and self.handles[number] is not None:
            self.call("abort", self.handles[number])
        self._committer.abort(number)
        self._staged.pop(number, None)
        self.saved.pop(number, None)

    def inherit(self, predecessors: Sequence[CommittingDriver]) -> None:
        """Take over the handles of the subtasks that fall to this one at its parallelism."""
        for old in predecessors:
            if self.context.owns(old.context.subtask):
                for number, handle in old.saved.items():
                    # They share checkpoint numbers, and the sink sees only the handles.
                    slot = -1 - len(self.saved)
                    self.saved[slot], self._staged[slot] = handle, old._staged.get(number, [])

    def checkpoint(self) -> None:
        self.prepare()

    def publish(self) -> None:
        if self._staged:
            self.commit(max(self._staged))

    def _open(self, context: Context) -> None:
        if self.saved:
            self._need_recoverable()
        restored = f", and commit {plural(len(self.saved), 'restored handle')}"
        self._note(f"open attempt {context.attempt}{restored if self.saved else ''}")
        self._committer = Committer(self._committer.sink)
        self._committer.open(context, self.saved.values())
        self._acknowledge(list(self._staged))

    def _give_up(self) -> None:
        if self._staged:
            self.output.in_doubt([record for batch in self._staged.values() for record in batch])
            self.saved, self._staged = {}, {}

    def _acknowledge(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            self.output.acknowledged(self._staged.pop(number))

    def _need_recoverable(self) -> None:
        if not self.trial.claim.commit_recoverable:
            pytest.skip(f"{self.trial.claim.name} does not claim commit_recoverable")


class _Remote:
    """Stands where the committer expects a sink, and passes each call to the live instance."""

    def __init__(self, driver: SinkDriver) -> None:
        self._driver = driver

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._driver.call, method)
