"""The verdict on one output of one trial."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rig.connector import Guarantee
from rig.oracle import WORKLOADS, BadInput, Comparison, Row, compare
from rig.oracle.equality import Reading
from rig.oracle.keyless import compare_multisets, out_of_order
from rig.qualify.record.folder import Folder, RunFolder, lines_of
from rig.qualify.record.history import Ending, Vanished
from rig.qualify.record.result import Judged


@dataclass(frozen=True)
class Compared:
    comparison: Comparison | None = None
    disordered: tuple[str, ...] = ()


@dataclass(frozen=True)
class OutputResult:
    judged: Judged
    comparison: Comparison | None
    disordered: tuple[str, ...]
    vanished: list[Vanished]
    was_disturbed: bool
    may_repeat: int
    """How many extra copies of rows the subject's own guarantee allows for."""

    @property
    def found(self) -> dict[str, int]:
        """The count of each class of defect that it has."""
        counts = {**(self.comparison.defects if self.comparison else {})}
        counts["vanished"] = sum(rows.count for rows in self.vanished)
        counts["disordered"] = len(self.disordered)
        return {name: count for name, count in counts.items() if count}

    @property
    def breaches(self) -> list[str]:
        """The classes that its claim forbids."""
        if self._repeats_within_bound():
            return []
        lenient = self.judged.claim == str(Guarantee.AT_LEAST_ONCE)
        return self._beyond_repeats() if lenient else list(self.found)

    @property
    def kept(self) -> Guarantee:
        """The strongest guarantee that it kept. Its order is no part of that."""
        if self.disordered:
            return replace(self, disordered=()).kept
        if self._beyond_repeats():
            return Guarantee.AT_MOST_ONCE if list(self.found) == ["missing"] else Guarantee.NONE
        if self.found:
            return Guarantee.AT_LEAST_ONCE
        if self.judged.keyed and self.judged.claim != str(Guarantee.EXACTLY_ONCE):
            return Guarantee.EFFECTIVELY_ONCE
        return Guarantee.EXACTLY_ONCE

    def examples(self, kind: str) -> list[str]:
        if kind == "vanished":
            return [row for rows in self.vanished[:1] for row in rows.examples]
        if kind == "disordered":
            return list(self.disordered)
        return list(map(str, self.comparison.examples[kind])) if self.comparison else []

    def _repeats_within_bound(self) -> bool:
        if not (comparison := self.comparison) or list(self.found) != ["duplicate"]:
            return False
        return 0 < comparison.observed_rows - comparison.expected_rows <= self.may_repeat

    def _beyond_repeats(self) -> list[str]:
        """The defects that processing some input twice does not explain."""
        found, explained = self.found, {"duplicate", "vanished"}
        wrong = found.get("conflicting", 0) + found.get("incorrect", 0)
        if self.comparison and self.comparison.overcounted >= wrong and self.was_disturbed:
            explained |= {"conflicting", "incorrect"}
        return [name for name in found if name not in explained]


def compare_files(expected: Path, observed: Path, judged: Judged, **options: object) -> Comparison:
    if not judged.key or not expected.stat().st_size:
        return compare_multisets(lines_of(expected), lines_of(observed), judged.ignore)
    return _compare_by_key(lines_of(expected), observed, judged, **options)


def compare_output(run: RunFolder, folder: Folder, number: int, ending: Ending) -> Compared:
    setup, judged, observed = run.setup, run.setup.judged[number], folder.observed_of(number)
    if not observed.exists():
        return Compared()
    # A workload's answer is the same for every output.
    files = (f.expected_of(0 if setup.feed else number) for f in (folder, run))
    saved = next((path for path in files if path.exists()), None)

    def expected() -> Iterable[Row]:
        if saved:
            return lines_of(saved)
        if setup.feed is None or setup.workload not in WORKLOADS:
            raise BadInput(f"{run.expected_of(number)} is missing.")
        return WORKLOADS[setup.workload].answer(setup.feed, ending.fed)

    if saved:
        found = compare_files(saved, observed, judged, sums=setup.sums, may_lack=ending.may_lack)
    else:
        rows = expected()
        assert setup.feed
        may_lack = WORKLOADS[setup.workload].unfinished(setup.feed.closing_time(ending.fed))
        found = _compare_by_key(rows, observed, judged, sums=setup.sums, may_lack=may_lack)
    late = []
    if judged.order_by is not None:
        reading = Reading(judged.key, judged.ignore, remembers=False)
        late = out_of_order(expected(), lines_of(observed), reading, judged.order_by)
    return Compared(found if ending.complete else _without_pending(found, judged), tuple(late))


def _compare_by_key(
    expected: Iterable[Row], observed: Path, judged: Judged, **options: Any
) -> Comparison:
    # As rows and not as a file, so that output of the wrong shape is a defect and not an error.
    return compare(expected, lines_of(observed), judged.key, ignore=judged.ignore, **options)


def _without_pending(found: Comparison, judged: Judged) -> Comparison:
    """A subject that was cut short might yet have written, revised or deleted these."""
    pending = ["missing", *["incorrect"] * judged.revises]
    if judged.deletes or (judged.revises and not judged.key):
        pending.append("foreign")
    return replace(
        found,
        defects=found.defects | dict.fromkeys(pending, 0),
        examples=found.examples | {name: [] for name in pending},
    )
