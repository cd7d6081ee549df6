"""Scripted sources and recording sinks. They are ordinary connectors, and run wherever those do."""

import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from rig.connector import (
    Capabilities,
    CommittingSink,
    Context,
    Guarantee,
    Json,
    Sink,
    Source,
    StagedDataLost,
)
from rig.engine import Batch, Element, Idle, Timed, Watermark
from rig.harness.capture import OutputCapture
from rig.harness.failures import InjectedFailure
from rig.harness.ledger import Ledger


class TestSource(Source):
    """Returns one entry of its script from each poll, so a barrier can fall between any two.

    Parallel instances deal out the records, and each has all of the watermarks.
    """

    __test__ = False
    capabilities = Capabilities(
        "test_source", Guarantee.EXACTLY_ONCE, replayable=True, partitioned=True
    )

    def __init__(self, values: Iterable[Any] = ()) -> None:
        self._script = list(values)
        self._share: list[Any] = []
        self._next = 0
        self._cancelled = False

    def emit(self, value: Any, timestamp: int | None = None) -> Self:
        self._script.append(value if timestamp is None else Timed(value, timestamp))
        return self

    def watermark(self, time: int) -> Self:
        self._script.append(Watermark(time))
        return self

    def idle(self) -> Self:
        self._script.append(Idle())
        return self

    def open(self, context: Context, position: Json) -> None:
        self._share = [
            entry
            for index, entry in enumerate(self._script)
            if context.owns(index) or isinstance(entry, Watermark | Idle)
        ]
        self._next = position or 0
        if self._next > len(self._share):
            raise ValueError(f"The script ends before position {position}; restore the same one.")

    def poll(self) -> Sequence[Any] | None:
        if self._cancelled or self._next == len(self._share):
            return None
        self._next += 1
        return [self._share[self._next - 1]]

    def position(self) -> Json:
        return self._next

    def cancel(self) -> None:
        self._cancelled = True


class CollectSink(Sink):
    """Keeps what it is given, in memory or, so that other processes can write too, at `path`."""

    capabilities = Capabilities("collect_sink", Guarantee.AT_LEAST_ONCE)

    def __init__(self, path: Path | str | None = None) -> None:
        self._ledger = Ledger(path)

    @property
    def values(self) -> list[Any]:
        return self._capture().values

    @property
    def records(self) -> list[Timed]:
        return self._capture().records

    @property
    def watermarks(self) -> list[int]:
        return self._capture().watermarks

    def open(self, context: Context) -> None:
        """There is nothing to connect to."""

    def write(self, records: Sequence[Any]) -> None:
        self.accept(Batch.of(records))

    def accept(self, element: Element) -> None:
        self._ledger.append(element)

    def flush(self) -> None:
        """Nothing is buffered."""

    def _capture(self) -> OutputCapture:
        capture = OutputCapture()
        for entry in self._ledger.entries():
            if isinstance(entry, Batch):
                capture.emitter.emit_batch(entry)
            elif isinstance(entry, Watermark):
                capture.emitter.forward(entry)
        return capture


class FailingSink(CollectSink):
    """Accepts `after` records, raises `InjectedFailure` at the next, and from then on works."""

    def __init__(self, after: int, path: Path | str | None = None) -> None:
        if after < 0:
            raise ValueError(f"`after` counts records, so it cannot be {after}.")
        super().__init__(path)
        self._after = after
        self._spent = False

    def accept(self, element: Element) -> None:
        self._spent = self._spent or "failed" in self._ledger.entries()
        if isinstance(element, Batch) and not self._spent:
            room = max(self._after - len(self.values), 0)
            if room < len(element.values):
                super().accept(Batch(element.values[:room], element.timestamps[:room]))
                self._ledger.append("failed")
                raise InjectedFailure(f"The sink failed after {self._after} records, as asked.")
        super().accept(element)


class _Transaction(NamedTuple):
    handle: str
    writer: Context
    checkpoint: int
    values: list[Any]


class TransactionalTestSink(CommittingSink):
    """Shows each stage of a two-phase commit. `path` is as for `CollectSink`."""

    capabilities = Capabilities(
        "transactional_test_sink", Guarantee.EXACTLY_ONCE, fenced=True, detects_loss=True
    )

    def __init__(self, path: Path | str | None = None) -> None:
        self._ledger = Ledger(path)
        self._context = Context("test")
        self._current: list[Any] = []

    @property
    def committed_values(self) -> list[Any]:
        """What a reader outside would see."""
        return [value for staged in self._with("committed") for value in staged.values]

    @property
    def uncommitted_values(self) -> list[Any]:
        """What is staged, and then what this instance has been given since."""
        return [value for staged in self._with("staged") for value in staged.values] + self._current

    @property
    def pending_checkpoints(self) -> list[int]:
        return [staged.checkpoint for staged in self._with("staged")]

    @property
    def commits(self) -> list[int]:
        return [staged.checkpoint for staged in self._with("committed")]

    @property
    def aborts(self) -> list[int]:
        return [staged.checkpoint for staged in self._with("aborted")]

    def open(self, context: Context) -> None:
        self._context, self._current = context, []
        for staged in self._with("staged"):
            writer = staged.writer
            ours = writer.job == context.job and context.owns(writer.subtask)
            if ours and writer.attempt <= context.attempt and staged.handle not in context.pending:
                self.abort(staged.handle)

    def write(self, records: Sequence[Any]) -> None:
        self._current += records

    def prepare(self, checkpoint: int) -> Json:
        if not self._current:
            return None
        values, self._current = self._current, []
        handle = uuid.uuid4().hex
        self._ledger.append(_Transaction(handle, self._context, checkpoint, values))
        return handle

    def commit(self, handle: Json) -> None:
        self._ledger.append((handle, "committed"))
        if all(staged.handle != handle for staged in self._with("committed")):
            raise StagedDataLost(
                f"Transaction {handle} was aborted, or was staged by another sink. "
                "Give a restored job the sink of the run that made the checkpoint."
            )

    def abort(self, handle: Json) -> None:
        self._ledger.append((handle, "aborted"))

    def _with(self, outcome: str) -> list[_Transaction]:
        """The first outcome recorded for a transaction is the one that stands."""
        staged: dict[str, _Transaction] = {}
        stages: dict[str, list[_Transaction]] = {"committed": [], "aborted": []}
        for entry in self._ledger.entries():
            if isinstance(entry, _Transaction):
                staged[entry.handle] = entry
            elif entry[0] in staged:
                stages[entry[1]].append(staged.pop(entry[0]))
        return stages.get(outcome, list(staged.values()))
