"""Drives a source as an engine would, and holds what it returns against what it was fed."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

from rig.connector import Context, Guarantee, Json, Record
from rig.contracts.launcher import ConnectorFailed, Instance
from rig.contracts.outputs import Item, differences, plural, show, tally
from rig.contracts.subjects import SourceSubject
from rig.contracts.trial import Trial, Violation

_FIRST_PAUSE = 0.002
_LONGEST_PAUSE = 0.02


@dataclass(frozen=True)
class Cut:
    """A checkpoint: a position, and how many records had been returned when it was taken."""

    position: Json = None
    count: int = 0


class SourceDriver:
    def __init__(
        self, trial: Trial, subject: SourceSubject, context: Context | None = None
    ) -> None:
        self.trial, self.subject = trial, subject
        self.context = context or Context(trial.new_job())
        self.input: list[Any] = []
        self.seen: list[Any] = []
        """What has been returned, less whatever a restore has rolled back."""
        self.finished = False
        self.saved = Cut()
        self.cuts: list[Cut] = []
        """One from after each poll that returned records, since the last open."""
        self.ordered = trial.claim.ordered
        self._instance: Instance | None = None
        self._opens = 0
        self._pause = _FIRST_PAUSE
        self._opened_early = False
        """The running instance stands in for the next to be opened, which could not replay."""

    def await_input(self) -> None:
        """Call before any input is written, so that a source that starts at the end gets it."""
        if self.trial.claim.starts_at_end and not self._opens:
            self.open()
            if self.trial.claim.replayable:
                self.checkpoint()
                self.kill()
            else:
                self._opened_early = True

    def feed(self, records: Sequence[Any]) -> None:
        self.await_input()
        self.append(records)

    def append(self, records: Sequence[Any]) -> None:
        self.trial.note(f"add to the input {show(records)}")
        self.subject.write(records)
        self.input += records

    def open(self, cut: Cut | None = None) -> None:
        """Kill any running instance, and start one at `cut`: by default, the last checkpoint."""
        if self._opened_early:
            self._opened_early = False
            return
        self.kill()
        cut = cut or self.saved
        self.trial.note(f"open at {show([cut.position])}, after {plural(cut.count)}")
        self._instance = self.trial.launch(self.subject.create)
        self.seen, self.finished, self.cuts = self.seen[: cut.count], False, []
        self._opens += 1
        self.call("open", replace(self.context, attempt=self._opens - 1), cut.position)

    def kill(self) -> None:
        if instance := self._instance:
            self._instance = None
            if instance.status is None:
                self.trial.note("SIGKILL")
            self.trial.kill(instance)

    def close(self) -> None:
        try:
            if self._instance and self._instance.status is None:
                self.trial.note("close")
                self.call("close")
                self._instance.kill()
        finally:
            self.kill()

    def abandon(self) -> None:
        with suppress(ConnectorFailed):
            self.close()

    def call(self, method: str, *arguments: object) -> Any:
        return self.trial.call(cast(Instance, self._instance), method, *arguments)

    def poll(self) -> list[Any]:
        batch = self.call("poll")
        if batch is None:
            self.finished = True
            self.trial.note("poll: no more")
        elif batch:
            self.seen += batch
            self.trial.note(f"poll: {show(batch)}")
            if self.trial.claim.replayable:
                self.cuts.append(self.cut())
        else:
            time.sleep(self._pause)
        self._pause = _FIRST_PAUSE if batch else min(1.2 * self._pause, _LONGEST_PAUSE)
        return batch or []

    def cut(self) -> Cut:
        return Cut(self.call("position"), len(self.seen))

    def checkpoint(self) -> Cut:
        self.saved = self.cut()
        self.trial.note_checkpoint()
        self.trial.note(f"checkpoint at {show([self.saved.position])}")
        return self.saved

    def acknowledge(self, cut: Cut) -> None:
        self.trial.note(f"acknowledge {show([cut.position])}")
        self.call("acknowledge", cut.position)

    def read(self, wanted: Sequence[Any], within: float | None = None) -> bool:
        """Poll until all of `wanted` has come, or never will. Say whether it has."""
        deadline = time.monotonic() + (within or self.trial.deadline)
        awaited = tally(wanted) - tally(self.seen)
        last = Item.of(wanted[-1]) if wanted else None
        flood = len(self.seen) + 10 * len(self.input) + 100
        while awaited and not self.finished and time.monotonic() < deadline:
            arrived = tally(self.poll())
            for item, copies in arrived.items():
                if item in awaited:
                    deadline = time.monotonic() + (within or self.trial.deadline)
                    awaited[item] -= copies
                    if awaited[item] <= 0:
                        del awaited[item]
            overtaken = self.ordered and last in arrived and last not in awaited
            if overtaken or len(self.seen) > flood:
                break
        if awaited and time.monotonic() >= deadline:
            self.trial.note(f"poll: nothing that is due for {within or self.trial.deadline:g} s")
        return not awaited

    def drain(self) -> None:
        """Read to a proven end, and judge everything that has been returned."""
        expected = list(self.input)
        if self.read(expected) and not self.finished:
            self.poll()
            if not self.finished:
                # It cannot say that there is no more, but whatever else it has comes before this.
                self.feed(marker := self.trial.fresh(1))
                if self.read(marker) or not self.finished:
                    expected += marker
        self.verify(expected)

    def verify(self, expected: Sequence[Any]) -> None:
        # Text needs none of the care that goes into comparing numbers, and is the usual case.
        is_text = all(type(each) is Record and type(each.value) is str for each in expected)
        if is_text and self.seen == list(expected):
            return
        wanted, seen = tally(expected), tally(self.seen)
        repeats = self.trial.claim.guarantee is Guarantee.AT_LEAST_ONCE
        most = Counter({item: max(n, seen[item]) for item, n in wanted.items()})
        if defects := differences(wanted, most if repeats else wanted, seen):
            raise Violation(str(defects))
        pairs = zip(self._lanes(expected, repeats), self._lanes(self.seen, repeats), strict=True)
        for want, got in pairs:
            if want != got:
                raise Violation(f"{show([got.record])} came in place of {show([want.record])}")

    def _lanes(self, records: Sequence[Any], first_only: bool) -> list[Item]:
        """The records in an order that is the same for any two sequences that the claim allows."""
        items = list(map(Item.of, records))
        items = list(dict.fromkeys(items)) if first_only else items
        if self.ordered:
            return items
        if all(isinstance(record, Record) for record in self.input):
            return sorted(items, key=lambda item: str(item[0]))
        return []


class SubtaskGroup:
    """Three subtasks of one source, whose records are judged together."""

    def __init__(self, source: SourceDriver) -> None:
        self._whole, self._trial = source, source.trial
        source.ordered = False
        contexts = [Context(source.context.job, subtask, 3) for subtask in range(3)]
        self.subtasks = [SourceDriver(source.trial, source.subject, each) for each in contexts]

    def feed(self) -> None:
        for subtask in self.subtasks:
            subtask.await_input()
        for _ in range(6):
            self._whole.append(self._trial.fresh(4))

    def open(self) -> None:
        for subtask in self.subtasks:
            subtask.open()

    def drain(self) -> None:
        if not self._trial.eventually(self._short, self._trial.deadline):
            # A slower subtask may yet repeat what a quicker one has returned.
            self._whole.append(self._trial.fresh(12))
            for subtask in self.subtasks:
                if subtask.finished:
                    subtask.open(subtask.cut())
            self._trial.eventually(self._short, self._trial.deadline)
        self._whole.verify(self._whole.input)

    def _short(self) -> bool:
        """Poll each subtask until it is idle, and say whether more is both due and possible."""
        whole = self._whole
        flood = 3 * len(whole.input)
        for subtask in self.subtasks:
            while not subtask.finished and len(subtask.seen) <= flood and subtask.poll():
                pass
        whole.seen = [record for subtask in self.subtasks for record in subtask.seen]
        spent = len(whole.seen) > flood or all(subtask.finished for subtask in self.subtasks)
        return not spent and bool(tally(whole.input) - tally(whole.seen))
