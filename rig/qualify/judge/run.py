"""Merges the trials of a run, or of several shards of one, into a result."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from rig.connector import Guarantee
from rig.oracle import DEFECTS, BadInput
from rig.qualify.judge import coverage, logs
from rig.qualify.judge.findings import findings
from rig.qualify.judge.trial import TrialResult, judge_trial
from rig.qualify.record import history as h
from rig.qualify.record.folder import RunFolder
from rig.qualify.record.history import Cell, FaultRecord, Purpose, Status, entries, latest
from rig.qualify.record.result import Finding, Result, Setup
from rig.verdict import Verdict

_BY_NAME = {str(guarantee): guarantee for guarantee in Guarantee}
_SAME_IN_SHARDS = ("workload", "store", "claim", "key", "ignore", "keyed", "narrowed_by")


@dataclass(frozen=True)
class _Part:
    """One folder."""

    folder: RunFolder
    history: list[h.Entry]
    trials: list[TrialResult]
    """Those that count for the verdict."""
    last_log: Path

    @classmethod
    def read(cls, path: Path, known: Mapping[int, TrialResult]) -> "_Part":
        folder = RunFolder.open(path)
        history = folder.history()
        if folder.setup.format == 1:
            own: list[h.Entry] = [
                entry for entry in history if not isinstance(entry, h.Problem | h.Uncovered)
            ]
            return cls(folder, own, [judge_trial(folder, 0)], folder.logs)
        started = entries(h.TrialStarted, history)
        discarded = {n for entry in entries(h.Discarded, history) for n in entry.trials}
        numbers = [t.number for t in started if t.purpose is Purpose.VERDICT]
        trials = [known.get(n) or judge_trial(folder, n) for n in numbers if n not in discarded]
        return cls(folder, history, trials, folder.trial(started[-1].number if started else 0).logs)

    @property
    def doubt(self) -> str | None:
        for problem in entries(h.Problem, self.history):
            return problem.text
        cancelled = {n for entry in entries(h.Cancelled, self.history) for n in entry.trials}
        in_order = sorted(self.trials, key=lambda t: (not t.problems, t.number in cancelled))
        for trial in in_order:
            if trial.doubt:
                return trial.doubt
        is_over = any(phase.name == "done" for phase in entries(h.Phase, self.history))
        if not self.trials or not (is_over or self.folder.setup.format == 1):
            return "The run was cut short."
        return None


def judge(*paths: str | os.PathLike[str], known: Mapping[int, TrialResult] | None = None) -> Result:
    """Several paths are the shards of one run. Raises BadInput if a folder is not that of a run.

    `known` spares the work of judging trials again.
    """
    parts = [_Part.read(Path(path), known or {}) for path in paths]
    setup, missing_shards = _merged_setup(parts)
    trials = [trial for part in parts for trial in part.trials]
    failed = TrialResult.worst(trials)
    shown = failed or max(trials, key=_interest, default=None)
    home = next((part for part in parts if any(t is shown for t in part.trials)), parts[0])
    history = [entry for part in parts for entry in part.history]
    tables = [table for part in parts if (table := latest(h.Coverage, part.history))]
    cells = coverage.merge((table.cells for table in tables), all_shards=not missing_shards)
    faults = _faults(trials, planned=bool(tables))
    problems = [*entries(h.Problem, history), *(p for trial in trials for p in trial.problems)]
    replay = latest(h.Replay, home.history)
    found = findings(trials, shown, replay) if shown else []

    doubts = [part.doubt for part in parts]
    doubts += [
        _unproven(faults),
        coverage.doubt(cells, setup.require),
        _never_resumed(setup, trials),
    ]
    if len(parts) > 1 and missing_shards:
        doubts.append(f"Shard {missing_shards[0]} of the run is missing.")
    doubt = next(filter(None, doubts), None)
    verdict = Verdict.merge(
        [
            *(found.verdict for found in trials),
            *(problem.verdict for problem in problems),
            Verdict.INCONCLUSIVE if doubt else Verdict.PASS,
        ]
    )
    if verdict is Verdict.FAIL:
        blamed = [problem.text for problem in problems if problem.verdict is Verdict.FAIL]
        reason = blamed[0] if blamed else found[0].text
    else:
        reason = doubt or _passed(setup, faults, cells)

    own = shown.history if shown else []
    return Result(
        verdict=verdict,
        reason=reason,
        claimed=setup.claim,
        observed=_observed(verdict, shown, trials, history),
        defects=_defects([failed] if failed else trials),
        forbidden=shown.forbidden if shown else [],
        comparison=shown.comparison if shown else None,
        vanished=entries(h.Vanished, own),
        problems=list({problem.text: problem for problem in problems}.values()),
        hints=_hints(setup, reason, problems, trials, found, replay, history),
        faults=faults,
        uncovered=[*entries(h.Uncovered, [*home.history, *own]), *coverage.uncovered(cells)],
        replay=replay,
        log=logs.tail(shown.path / "logs" if shown else home.last_log),
        setup=setup,
        versions={k: v for entry in entries(h.Versions, history) for k, v in entry.of.items()},
        phases=entries(h.Phase, home.history),
        samples=entries(h.Sample, own),
        duration=max((getattr(entry, "at", 0.0) for entry in (*history, *own)), default=0.0),
        folder=str(home.folder.path),
        findings=found,
        coverage=cells,
        trials=len(trials),
        trial=shown.number if shown else 0,
        complete=bool(shown and shown.complete),
        lanes=max((table.lanes for table in tables), default=1),
        watched=max((table.watched for table in tables), default=0.0),
    )


def _merged_setup(parts: Sequence[_Part]) -> tuple[Setup, list[int]]:
    """Also return the numbers of the shards that are not among the parts."""
    first = parts[0].folder.setup
    if len(parts) == 1 and not first.shard:
        return first, []
    count = first.shard[1] if first.shard else 0
    numbers = set()
    for part in parts:
        setup, path = part.folder.setup, part.folder.path
        if not setup.shard or setup.shard[1] != count or setup.shard[0] in numbers:
            raise BadInput(
                f"Only different shards of one run can be merged, and {path} is not one."
            )
        for name in _SAME_IN_SHARDS:
            if getattr(setup, name) != getattr(first, name):
                raise BadInput(f"{path} is of another run than {parts[0].folder.path}: see {name}.")
        numbers.add(setup.shard[0])
    missing = [number for number in range(1, count + 1) if number not in numbers]
    return first if missing else replace(first, shard=None), missing


def _interest(trial: TrialResult) -> tuple[bool, bool, int]:
    return bool(trial.problems), bool(trial.found), len(trial.faults)


def _faults(trials: Sequence[TrialResult], planned: bool) -> list[FaultRecord]:
    """A try that missed is no part of the result, if it was made again or the table has it."""
    kept = []
    for trial in trials:
        for place, fault in enumerate(records := trial.faults):
            tried_again = trial.setup.format > 1 and any(
                later.name == fault.name and later.fired for later in records[place + 1 : place + 9]
            )
            if (fault.fired and fault.at_risk) or not (planned or tried_again):
                kept.append(fault)
    kept.sort(key=lambda fault: fault.at)
    return [replace(fault, number=number) for number, fault in enumerate(kept, 1)]


def _unproven(faults: Sequence[FaultRecord]) -> str | None:
    for fault in faults:
        if not fault.fired:
            return f"The fault {fault.name} did not fire: {fault.proof}."
        if not fault.at_risk:
            return f"No data was at risk when the fault {fault.name} fired."
    return None if faults else "No fault was injected."


_NEVER_RESUMED = "The pipeline was never seen to record its position and resume from it."


def _never_resumed(setup: Setup, trials: Sequence[TrialResult]) -> str | None:
    resumed = any(entries(h.Resumed, trial.history) for trial in trials)
    return _NEVER_RESUMED if setup.must_resume and not resumed else None


def _passed(setup: Setup, faults: Sequence[FaultRecord], cells: Sequence[Cell]) -> str:
    text = f"The output kept its claim through {len(faults)} proven fault{'s' * (len(faults) > 1)}"
    limits = [*setup.narrowed_by, *(["--shard {}/{}".format(*setup.shard)] if setup.shard else [])]
    settled = coverage.count(cells, Status.DONE, Status.COVERED)
    missed = coverage.count(cells, Status.NOT_REACHED)
    planned = settled + missed + coverage.count(cells, Status.LEFT_OUT, Status.OTHER_SHARD)
    if limits:
        share = f" to {settled} of {planned} cases" if cells else ""
        return f"{text}, in a run narrowed by {' and '.join(limits)}{share}."
    if missed:
        return f"{text}, in every window; {missed} of {planned} other cases were not reached."
    return f"{text}, at every site and in every window." if cells else f"{text}."


def _observed(
    verdict: Verdict,
    shown: TrialResult | None,
    trials: Sequence[TrialResult],
    history: list[h.Entry],
) -> str | None:
    if not shown or not shown.complete or verdict is Verdict.INCONCLUSIVE:
        return None
    if any(problem.verdict is Verdict.FAIL for problem in shown.problems):
        return None
    earlier = (_BY_NAME[job.kept] for job in entries(h.EarlierJob, history))
    return str(min(*(trial.kept for trial in trials), *earlier, Guarantee.EXACTLY_ONCE))


def _defects(trials: Sequence[TrialResult]) -> dict[str, int]:
    return {name: sum(trial.found.get(name, 0) for trial in trials) for name in DEFECTS}


def _hints(
    setup: Setup,
    reason: str,
    problems: Sequence[h.Problem],
    trials: Sequence[TrialResult],
    found: Sequence[Finding],
    replay: h.Replay | None,
    history: list[h.Entry],
) -> list[str]:
    hints = [problem.hint for problem in problems]
    hints += [stall.hint for trial in trials for stall in trial.forbidden_stalls]
    if reason == _NEVER_RESUMED:
        hints.append(
            "If it keeps no position, or reads from the start and skips what it has written, add "
            "--stateless. If it records its position less often than that, raise --deadline."
        )
    for finding in found[:1] if setup.is_pipeline else ():  # These name options of `rig qualify`.
        negative_ids = setup.feed and any(
            '"id": -' in row.replace('":-', '": -') for row in finding.rows
        )
        if (replay and replay.feature) or ("foreign" in finding.kinds and negative_ids):
            hints.append(
                "It read aborted transactions. Set isolation.level=read_committed, or add "
                "--skip aborted-input if your producers never abort."
            )
        elif any(name.startswith("zombie") for name in finding.faults[-1:]):
            hints.append(
                "Nothing stopped the old process from writing beside its successor. If the two can "
                "never overlap where it runs, add --skip zombie."
            )
        elif "missing" in finding.kinds and setup.format > 1:
            hints.append(
                "If it tries rows again on a timer of its own, state that with --redelivery."
            )
    if earlier := entries(h.EarlierJob, history):
        hints.append(
            f"The run had {len(earlier) + 1} jobs, and shows the last one's output. Before it came "
            f"{sum(job.rows for job in earlier):,} rows, which kept "
            f"{min(_BY_NAME[job.kept] for job in earlier)}."
        )
    notes = entries(h.Note, [*history, *(entry for trial in trials for entry in trial.history)])
    return list(filter(None, dict.fromkeys([*hints, *(note.text for note in notes)])))
