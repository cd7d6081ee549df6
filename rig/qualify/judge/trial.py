"""The verdict on one trial, from its folder."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from rig.connector import Guarantee
from rig.oracle import WORKLOADS, BadInput, Comparison, Rows, compare
from rig.qualify.record.folder import Folder, RunFolder
from rig.qualify.record.history import (
    Ending,
    Entry,
    FaultRecord,
    Problem,
    Sample,
    Stall,
    Vanished,
    entries,
    latest,
)
from rig.qualify.record.result import Setup
from rig.verdict import Verdict

GUARANTEES = {str(guarantee): guarantee for guarantee in Guarantee}


@dataclass(frozen=True)
class TrialResult:
    number: int
    path: Path
    setup: Setup
    history: list[Entry]
    comparison: Comparison | None

    @staticmethod
    def worst(results: Iterable["TrialResult"]) -> "TrialResult | None":
        """Of the trials that failed, the one that shows its failure best."""
        failed = [result for result in results if result.verdict is Verdict.FAIL]
        return min(
            failed,
            key=lambda result: (not result.forbidden, not result.complete, result.number),
            default=None,
        )

    @property
    def verdict(self) -> Verdict:
        """PASS means only that its output was right. Whether the run passes is another matter."""
        blamed = any(problem.verdict is Verdict.FAIL for problem in self.problems)
        if self.forbidden or blamed or self.forbidden_stalls:
            return Verdict.FAIL
        return Verdict.INCONCLUSIVE if self.doubt else Verdict.PASS

    @property
    def doubt(self) -> str | None:
        """Why output with no forbidden defect is still not known to be right."""
        if self.problems:
            return self.problems[0].text
        if not self.complete or not self.comparison:
            return "The run was cut short."
        if not self.comparison.observed_rows:
            return "No output came."
        if self.seen_early:
            return "The output was wrong or lacked rows in mid-run, and right in the end."
        return None

    @property
    def problems(self) -> list[Problem]:
        return entries(Problem, self.history)

    @property
    def faults(self) -> list[FaultRecord]:
        return list({fault.number: fault for fault in entries(FaultRecord, self.history)}.values())

    @property
    def suspects(self) -> list[str]:
        """The faults that fired, each with its lead-ins."""
        fired = [fault for fault in self.faults if fault.fired]
        names = [fault.name for fault in fired]
        return [
            fault.name
            for fault, following in zip(fired, [*names[1:], ""], strict=False)
            if not (fault.leads and following.startswith(f"{fault.name}~"))
        ]

    @property
    def complete(self) -> bool:
        ending = latest(Ending, self.history)
        return bool(ending and ending.complete)

    @property
    def seen_early(self) -> bool:
        ending = latest(Ending, self.history)
        return bool(ending and ending.seen_early)

    @property
    def stalls(self) -> list[Stall]:
        return entries(Stall, self.history)

    @property
    def forbidden_stalls(self) -> list[Stall]:
        allowed = "stall" in self.setup.allow
        return [stall for stall in self.stalls if not (allowed and stall.recovered)]

    @property
    def is_stuck(self) -> bool:
        return any(not stall.recovered for stall in self.stalls)

    @property
    def never_worked(self) -> bool:
        wrote = any(sample.committed for sample in entries(Sample, self.history))
        return bool(self.problems) and not wrote and not self.suspects

    @property
    def found(self) -> dict[str, int]:
        """The count of each class of defect that it has."""
        counts = {**(self.comparison.defects if self.comparison else {})}
        counts["vanished"] = sum(rows.count for rows in entries(Vanished, self.history))
        return {name: count for name, count in counts.items() if count}

    @property
    def forbidden(self) -> list[str]:
        if self._repeats_within_bound():
            return []
        lenient = self.setup.claim == str(Guarantee.AT_LEAST_ONCE)
        return self._beyond_repeats() if lenient else list(self.found)

    @property
    def kept(self) -> Guarantee:
        """The strongest guarantee that its output kept."""
        if self._beyond_repeats():
            return Guarantee.AT_MOST_ONCE if list(self.found) == ["missing"] else Guarantee.NONE
        if self.found:
            return Guarantee.AT_LEAST_ONCE
        if self.setup.keyed and self.setup.claim != str(Guarantee.EXACTLY_ONCE):
            return Guarantee.EFFECTIVELY_ONCE
        return Guarantee.EXACTLY_ONCE

    def _repeats_within_bound(self) -> bool:
        ending, comparison = latest(Ending, self.history), self.comparison
        if not ending or not comparison or list(self.found) != ["duplicate"]:
            return False
        return 0 < comparison.observed_rows - comparison.expected_rows <= ending.may_repeat

    def _beyond_repeats(self) -> list[str]:
        """The defects that processing some input twice does not explain."""
        found, explained = self.found, {"duplicate", "vanished"}
        wrong = found.get("conflicting", 0) + found.get("incorrect", 0)
        was_disturbed = bool(self.suspects or self.stalls)
        if self.comparison and self.comparison.overcounted >= wrong and was_disturbed:
            explained |= {"conflicting", "incorrect"}
        return [name for name in found if name not in explained]


def judge_trial(run: RunFolder, number: int, has_answer: bool = True) -> TrialResult:
    folder = run.trial(number)
    history = folder.history()
    ending = latest(Ending, history)
    comparison = _compare(run, folder, ending) if ending and has_answer else None
    return TrialResult(number, folder.path, run.setup, history, comparison)


def _compare(run: RunFolder, folder: Folder, ending: Ending) -> Comparison | None:
    setup, may_lack = run.setup, ending.may_lack
    if not folder.observed.exists():
        return None
    expected: Rows | None = next((f.expected for f in (folder, run) if f.expected.exists()), None)
    if expected is None:
        if setup.feed is None or setup.workload not in WORKLOADS:
            raise BadInput(f"{run.expected} is missing.")
        workload = WORKLOADS[setup.workload]
        expected = workload.answer(setup.feed, ending.fed)
        may_lack = dict(workload.unfinished(setup.feed.closing_time(ending.fed)))
    # As rows and not as a file, so that output of the wrong shape is a defect and not an error.
    with folder.observed.open("rb") as file:
        observed = (line.rstrip(b"\n") for line in file)
        found = compare(
            expected, observed, setup.key, ignore=setup.ignore, sums=setup.sums, may_lack=may_lack
        )
    if ending.complete:
        return found
    # A subject that was cut short might yet have written these.
    pending = ["missing", "incorrect"] if setup.revises else ["missing"]
    return replace(
        found,
        defects=found.defects | dict.fromkeys(pending, 0),
        examples=found.examples | {name: [] for name in pending},
    )
