"""Merges the trials of a run, or of several shards of one, into a result."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from rig.connector import Guarantee
from rig.oracle import DEFECTS
from rig.qualify.judge import coverage, logs
from rig.qualify.judge.findings import findings
from rig.qualify.judge.hints import NEVER_RESUMED, hints
from rig.qualify.judge.parts import Part, merged_setup
from rig.qualify.judge.trial import GUARANTEES, TrialResult
from rig.qualify.record import history as h
from rig.qualify.record.history import Cell, FaultRecord, Status, entries, latest
from rig.qualify.record.known import Known
from rig.qualify.record.result import Outcome, Result, Setup
from rig.verdict import Verdict


def judge(*paths: str | os.PathLike[str], known: Mapping[int, TrialResult] | None = None) -> Result:
    """Several paths are the shards of one run. Raises BadInput if a folder is not that of a run.

    `known` spares the work of judging trials again.
    """
    parts = [Part.read(Path(path), known or {}) for path in paths]
    setup, missing_shards = merged_setup(parts)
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

    of_trials = [entry for trial in trials for entry in trial.history]
    blind_spots = entries(h.BlindSpot, of_trials)
    doubts = [part.doubt for part in parts]
    doubts += [
        _unproven(faults),
        coverage.doubt(cells, setup.require, bool(setup.narrowed_by)),
        _never_resumed(setup, trials),
        *(spot.text for spot in blind_spots),
    ]
    if len(parts) > 1 and missing_shards:
        doubts.append(f"Shard {missing_shards[0]} of the run is missing.")
    doubt = next(filter(None, doubts), None)
    if not (doubt or failed or missing_shards or setup.narrowed_by):
        problems += _known_but_absent(setup, trials)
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
        untraced = [entry.why for entry in entries(h.Untraced, [*history, *of_trials])]
        passed = _passed(setup, faults, cells, len(_known_and_met(trials)))
        reason = doubt or " ".join([passed, *untraced[:1]])

    own = shown.history if shown else []
    place = shown.outputs.index(shown.shown) if shown else 0
    outcomes = [
        Outcome(output.name, output.claim, _observed(verdict, shown, trials, history, number))
        for number, output in enumerate(setup.judged)
    ]
    unjudged = sorted(
        {name for entry in entries(h.Unjudged, [*history, *of_trials]) for name in entry.names}
    )
    versions = entries(h.Versions, [*own, *history])
    return Result(
        verdict=verdict,
        reason=reason,
        claimed=outcomes[place].claimed,
        observed=outcomes[place].observed,
        defects=_defects([failed] if failed else trials, place),
        forbidden=shown.forbidden if shown else [],
        comparison=shown.comparison if shown else None,
        vanished=shown.shown.vanished if shown else [],
        problems=list({problem.text: problem for problem in problems}.values()),
        hints=hints(setup, reason, problems, trials, found, replay, history),
        faults=faults,
        uncovered=[*entries(h.Uncovered, [*home.history, *own]), *coverage.uncovered(cells)],
        replay=replay,
        log=logs.tail(shown.path / "logs" if shown else home.last_log),
        setup=setup,
        versions={k: v for entry in versions for k, v in entry.of.items()},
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
        outputs=outcomes,
        output=outcomes[place].name,
        unjudged=unjudged,
    )


def _interest(trial: TrialResult) -> tuple[bool, bool, int]:
    return bool(trial.problems), any(output.found for output in trial.outputs), len(trial.faults)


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


def _never_resumed(setup: Setup, trials: Sequence[TrialResult]) -> str | None:
    resumed = any(entries(h.Resumed, trial.history) for trial in trials)
    return NEVER_RESUMED if setup.must_resume and not resumed else None


def _known_and_met(trials: Sequence[TrialResult]) -> set[Known]:
    return {known for trial in trials for known in trial.known | trial.known_stalls}


def _known_but_absent(setup: Setup, trials: Sequence[TrialResult]) -> list[h.Problem]:
    met = _known_and_met(trials)
    hint = "If it is mended, take it out of `known`. If it is a race, write `sometimes` before it."
    return [
        h.Problem(0, Verdict.FAIL, f"The known finding `{known}` no longer shows.", hint)
        for known in map(Known.parse, setup.known)
        if known not in met and not known.is_rare
    ]


def _passed(setup: Setup, faults: Sequence[FaultRecord], cells: Sequence[Cell], known: int) -> str:
    text = f"The output kept its claim through {len(faults)} proven fault{'s' * (len(faults) > 1)}"
    if len(setup.judged) > 1:
        text = text.replace("The output kept its", "Each output kept its")
    if known:
        text += f", but for {known} known finding{'s' * (known > 1)}"
    limits = [*setup.narrowed_by, *(["--shard {}/{}".format(*setup.shard)] if setup.shard else [])]
    done = coverage.count(cells, Status.DONE)
    missed = coverage.count(cells, Status.NOT_REACHED)
    planned = done + missed + coverage.count(cells, Status.LEFT_OUT, Status.OTHER_SHARD)
    if limits:
        share = f" to {done} of {planned} cases" if cells else ""
        return f"{text}, in a run narrowed by {' and '.join(limits)}{share}."
    if missed:
        return f"{text}, in every window; {missed} of {planned} other cases were not reached."
    return f"{text}, at every site and in every window." if cells else f"{text}."


def _observed(
    verdict: Verdict,
    shown: TrialResult | None,
    trials: Sequence[TrialResult],
    history: list[h.Entry],
    output: int,
) -> str | None:
    if not shown or not shown.complete or verdict is Verdict.INCONCLUSIVE:
        return None
    if any(problem.verdict is Verdict.FAIL for problem in shown.problems):
        return None
    earlier = (GUARANTEES[job.kept] for job in entries(h.EarlierJob, history))
    return str(
        min(*(trial.outputs[output].kept for trial in trials), *earlier, Guarantee.EXACTLY_ONCE)
    )


def _defects(trials: Sequence[TrialResult], output: int) -> dict[str, int]:
    found = [trial.outputs[output].found for trial in trials]
    return {name: sum(counts.get(name, 0) for counts in found) for name in DEFECTS}
