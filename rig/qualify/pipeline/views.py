"""An outside reader's view of one output, which tells when to stop injecting and waiting.

What it concludes only steers a trial, except for rows that vanish. The oracle gives the verdict.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from rig.adapters._output import BaseOutput
from rig.oracle import Row, as_line, write_lines
from rig.oracle.equality import Reading, Seen, excess
from rig.qualify.pipeline.columns import picked
from rig.qualify.record.folder import lines_of
from rig.qualify.record.result import Judged
from rig.qualify.spec.job import Learnt

_REMEMBERED_ROWS = 100_000


class Look(NamedTuple):
    advanced: bool
    changed: bool
    new: Sequence[Seen] = ()
    vanished: Sequence[bytes] = ()


class Audit(NamedTuple):
    wrong: bool
    """Whether a row is there that the claim forbids."""
    awaited: list[bytes]
    """The identities that are absent, or have yet to reach their value or to go."""


class Answer(NamedTuple):
    """What an output must hold."""

    version: object
    """It stays the same for as long as the rows do."""
    rows: Callable[[], Iterable[Row]]
    sums: Sequence[str] = ()
    may_lack: Mapping[str, int] = {}


class View(ABC):
    count = 0
    has_repeats = has_revised = has_deleted = False

    def __init__(self, output: BaseOutput, judged: Judged, columns: Mapping[str, str]) -> None:
        self.output, self.judged = output, judged
        self.is_strict = judged.claim != "at-least-once"
        self._pick: Callable[[Row], bytes] | None = None
        if columns:
            self._pick = partial(picked, columns=columns)

    @abstractmethod
    def look(self, timeout: float | None) -> Look:
        """With a `timeout`, read to the end."""

    @abstractmethod
    def audit(self, answer: Answer, learnt: Learnt | None) -> Audit: ...

    @abstractmethod
    def lines(self) -> Iterable[bytes]:
        """The rows of the last look."""

    @abstractmethod
    def has_last_rows(self, learnt: Learnt) -> bool: ...

    def learnt(self) -> Learnt:
        return Learnt(self.count, (), self.has_revised, self.has_deleted)


class RowView(View):
    """Remembers each row."""

    def __init__(self, output: BaseOutput, judged: Judged, columns: Mapping[str, str]) -> None:
        super().__init__(output, judged, columns)
        if self._pick:
            self._pick = lru_cache(_REMEMBERED_ROWS)(self._pick)
        self.reading = Reading(judged.key, judged.ignore)
        self._lines: Counter[bytes] = Counter()
        self._ever: set[bytes] = set()
        self._rows: dict[bytes, list[bytes]] = {}
        """The contents that each identity has now."""
        self._repeated: set[bytes] = set()
        self._newest: Sequence[Seen] = ()
        self._version: object = None
        self._expected: dict[bytes, list[bytes]] = {}

    def lines(self) -> Iterable[bytes]:
        return self._lines.elements()

    def has_last_rows(self, learnt: Learnt) -> bool:
        return not self._rows.keys().isdisjoint(learnt.last_identities)

    def learnt(self) -> Learnt:
        last = [seen.identity for seen in self._newest]
        return Learnt(self.count, last, self.has_revised, self.has_deleted)

    def look(self, timeout: float | None) -> Look:
        was_lakehouse = self.output.is_lakehouse
        rows = self.output.read() if timeout is None else self.output.read_to_end(timeout)
        if self.output.is_lakehouse and not was_lakehouse:  # Those were files before their commit.
            self._lines, self._rows, self._repeated = Counter(), {}, set()
        found: Iterable[bytes] = rows  # type: ignore[assignment]
        if not set(map(type, rows)) <= {bytes}:
            found = map(as_line, rows)
        lines = Counter(map(self._pick, found) if self._pick else found)
        before = self._lines.get
        changed = [line for line, copies in lines.items() if before(line) != copies]
        changed += self._lines.keys() - lines.keys()
        change: Counter[Seen] = Counter()
        for line in changed:
            change[self.reading(line)] += lines.get(line, 0) - before(line, 0)
        self._lines, self.count = lines, lines.total()
        vanished = self._apply(change)
        # Without a key, a further copy of a row is a new row.
        is_new = [s for s, copies in change.items() if copies > 0 and not self.judged.key]
        if new := is_new or [seen for seen in change if seen.content not in self._ever]:
            self._newest = new
            self._ever.update(seen.content for seen in new)
        return Look(bool(new), bool(changed), new, vanished)

    def audit(self, answer: Answer, learnt: Learnt | None) -> Audit:
        if answer.version != self._version:
            self._version, self._expected = answer.version, {}
            for identity, content in map(self.reading, answer.rows()):
                self._expected.setdefault(identity, []).append(content)
        judged, sums = self.judged, [name.casefold() for name in answer.sums]
        may_lack = {name.casefold(): value for name, value in answer.may_lack.items()}.items()
        foreign = list(self._rows.keys() - self._expected.keys())
        may_go = judged.deletes or self.output.provisional
        wrong, awaited = (False, foreign) if may_go else (bool(foreign), [])
        for identity, rights in self._expected.items():
            right = rights[0]
            if (contents := self._rows.get(identity)) is None:
                if not (may_lack and may_lack <= msgspec.json.decode(right).items()):
                    awaited.append(identity)
            elif contents == rights:
                continue
            elif not judged.key:
                awaited += [identity] * (len(contents) < len(rights))
                wrong |= len(contents) > len(rights) and self.is_strict and not may_go
            else:
                others = [content for content in contents if content != right]
                high = [content for content in others if excess(content, right, sums)]
                wrong |= bool(high) and self.is_strict
                wrong |= len(others) > len(high) and not judged.revises
                if judged.revises and not high and right not in contents:
                    awaited.append(identity)
        return Audit(wrong, awaited)

    def _apply(self, change: Mapping[Seen, int]) -> list[bytes]:
        """Return the rows that have vanished, and should not have."""
        rows, judged = self._rows, self.judged
        for (identity, content), copies in change.items():
            contents = rows.setdefault(identity, [])
            contents += [content] * copies
            for _ in range(-copies):
                contents.remove(content)
        gone = [seen for seen, copies in change.items() if copies < 0]
        self.has_revised |= bool(gone)
        self.has_deleted |= any(not rows[seen.identity] for seen in gone)
        vanished = [s.content for s in gone if not (judged.revises and rows[s.identity])]
        for identity in {seen.identity for seen in change}:
            copies = len(rows[identity])
            # A delete's event has no columns, and stands until its tombstone comes.
            is_repeated = copies > 1 and not (judged.deletes and rows[identity][0] == b"{}")
            (self._repeated.add if is_repeated else self._repeated.discard)(identity)
            if not copies:
                del rows[identity]
        self.has_repeats = bool(self._repeated and judged.key)
        return [] if judged.deletes or self.output.provisional else vanished


class CountView(View):
    """For an output that is too large to remember. Only the end tells which rows are wrong."""

    def __init__(
        self, output: BaseOutput, judged: Judged, columns: Mapping[str, str], spool: Path
    ) -> None:
        super().__init__(output, judged, columns)
        self._spool, self._checksum = spool, 0
        spool.touch()

    def lines(self) -> Iterable[bytes]:
        return lines_of(self._spool)

    def has_last_rows(self, learnt: Learnt) -> bool:
        return self.count >= learnt.rows

    def look(self, timeout: float | None) -> Look:
        checksum = 0

        def summed(line: bytes) -> bytes:
            nonlocal checksum
            checksum += hash(line)
            return line

        with (draft := self._spool.with_suffix(".partial")).open("wb") as file:
            count = write_lines(
                map(summed, map(self._pick or as_line, self.output.stream(timeout))), file
            )
        draft.replace(self._spool)
        changed = checksum != self._checksum
        self.has_revised |= changed and count <= self.count
        self.has_deleted |= count < self.count
        self.count, self._checksum = count, checksum
        return Look(changed, changed)

    def audit(self, answer: Answer, learnt: Learnt | None) -> Audit:
        expected = learnt.rows if learnt else 0
        has_surplus = self.count > expected
        if self.count < expected or (has_surplus and self.judged.deletes):
            return Audit(False, [b"the rest of %d rows" % expected])
        return Audit(has_surplus and self.is_strict, [])
