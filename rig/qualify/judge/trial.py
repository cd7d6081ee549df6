"""The verdict on one trial, from its folder."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rig.connector import Guarantee
from rig.oracle import Comparison
from rig.qualify.judge.output import Compared, OutputResult, compare_output
from rig.qualify.record.folder import RunFolder
from rig.qualify.record.history import (
    Ending,
    Entry,
    FaultRecord,
    Overtaken,
    Problem,
    Sample,
    Stall,
    Vanished,
    entries,
    latest,
)
from rig.qualify.record.known import Known
from rig.qualify.record.result import Setup
from rig.verdict import Verdict

GUARANTEES = {str(guarantee): guarantee for guarantee in Guarantee}


@dataclass(frozen=True)
class TrialResult:
    number: int
    path: Path
    setup: Setup
    history: list[Entry]
    compared: Sequence[Compared] = ()
    """One for each output, if the trial came to an end."""

    @staticmethod
    def worst(results: Iterable[TrialResult]) -> TrialResult | None:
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
        if self.known:
            return None  # The trial ended at that finding.
        if not self.complete or not all(output.comparison for output in self.outputs):
            return "The run was cut short."
        if not any(o.comparison and o.comparison.observed_rows for o in self.outputs):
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
        excused = [s for s in self.stalls if (s.recovered and allowed) or self._accepting_stall(s)]
        return [stall for stall in self.stalls if stall not in excused]

    @property
    def is_stuck(self) -> bool:
        """Whether it ended at a stall that no restart cured, and that is not a known finding."""
        return any(not stall.recovered for stall in self.forbidden_stalls)

    @property
    def never_worked(self) -> bool:
        wrote = any(sample.committed for sample in entries(Sample, self.history))
        return bool(self.problems) and not wrote and not self.suspects

    @cached_property
    def outputs(self) -> list[OutputResult]:
        ending, vanished = latest(Ending, self.history), entries(Vanished, self.history)
        compared = self.compared or [Compared()] * len(self.setup.judged)
        return [
            OutputResult(
                judged,
                found.comparison,
                found.disordered,
                [rows for rows in vanished if rows.output == number],
                was_disturbed=bool(self.suspects or self.stalls),
                may_repeat=ending.may_repeat if ending else 0,
            )
            for number, (judged, found) in enumerate(zip(self.setup.judged, compared, strict=True))
        ]

    @property
    def shown(self) -> OutputResult:
        """The first output that fails the trial, or else the first."""
        return next(filter(self.forbidden_in, self.outputs), self.outputs[0])

    @property
    def comparison(self) -> Comparison | None:
        return self.shown.comparison

    @property
    def forbidden(self) -> list[str]:
        return self.forbidden_in(self.shown)

    def forbidden_in(self, output: OutputResult) -> list[str]:
        return [kind for kind in output.breaches if not self._accepting(kind, output)]

    @property
    def known(self) -> set[Known]:
        """The accepted findings at which it has ended."""
        defects = (self._accepting(kind, o) for o in self.outputs for kind in o.breaches)
        lasting_stalls = (self._accepting_stall(s) for s in self.stalls if not s.recovered)
        return set[Known]().union(*defects, *lasting_stalls)

    @property
    def known_stalls(self) -> set[Known]:
        return set[Known]().union(*map(self._accepting_stall, self.stalls))

    def record_of(self, name: str) -> FaultRecord | None:
        """Narrowing may have stripped a fault of its lead-ins."""
        fired = [fault for fault in self.faults if fault.fired]
        return next((f for f in fired[::-1] if name == f.name or f.name.endswith(f"~{name}")), None)

    def _accepting(self, kind: str, output: OutputResult) -> set[Known]:
        # A defect that showed in mid-trial belongs to the last fault. One at the end may be any's.
        causes = self.suspects[-1:] if self.seen_early else self.suspects
        if kind == "missing" and (overtaken := latest(Overtaken, self.history)) and overtaken.lead:
            causes = [*causes, overtaken.lead]  # A loss can take until the next fault to show.
        return self._covering(kind, output.judged.name, causes)

    def _accepting_stall(self, stall: Stall) -> set[Known]:
        return self._covering("stall", "", stall.faults[-1:])

    def _covering(self, kind: str, output: str, causes: list[str]) -> set[Known]:
        if not self.setup.known:
            return set()
        # A lead-in that brings a known finding about does so whatever follows it.
        leads = [name[:end] for name in causes for end, mark in enumerate(name) if mark == "~"]
        faults = list(filter(None, map(self.record_of, [*causes, *leads])))
        return {k for k in map(Known.parse, self.setup.known) if k.covers(kind, output, faults)}


def judge_trial(run: RunFolder, number: int, has_answer: bool = True) -> TrialResult:
    folder = run.trial(number)
    history = folder.history()
    compared = []
    if has_answer and (ending := latest(Ending, history)):
        compared = [compare_output(run, folder, n, ending) for n in range(len(run.setup.judged))]
    return TrialResult(number, folder.path, run.setup, history, compared)
