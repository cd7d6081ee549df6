"""From a run's folder to its verdict. This needs no server, and runs none of the user's code."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from rig.connector import Guarantee
from rig.oracle import DEFECTS, WORKLOADS, BadInput, Comparison, Rows, compare
from rig.qualify.folder import RunFolder
from rig.qualify.result import (
    EarlierJob,
    Ending,
    Entry,
    FaultRecord,
    Note,
    Phase,
    Problem,
    Replay,
    Result,
    Sample,
    Setup,
    Uncovered,
    Vanished,
    Verdict,
    Versions,
)

_E = TypeVar("_E", bound=Entry)
_LOG_LINES = 20
_BY_NAME = {str(guarantee): guarantee for guarantee in Guarantee}

CLAIMS = [str(claim) for claim in Guarantee if claim >= Guarantee.AT_LEAST_ONCE]


def _of(kind: type[_E], history: Iterable[Entry]) -> list[_E]:
    return [entry for entry in history if isinstance(entry, kind)]


def judge(path: str | os.PathLike[str]) -> Result:
    """Raises BadInput if the folder is not that of a run."""
    folder = RunFolder.open(Path(path))
    setup, history = folder.setup, folder.history()
    faults = list({fault.number: fault for fault in _of(FaultRecord, history)}.values())
    problems, vanished = _of(Problem, history), _of(Vanished, history)
    ending = next(reversed(_of(Ending, history)), None)
    replay = next(reversed(_of(Replay, history)), None)
    comparison = _compare(folder, ending) if ending else None

    found = _found(comparison, vanished)
    beyond_repeats = _beyond_repeats(found, comparison, faults)
    forbidden = beyond_repeats if setup.claim == str(Guarantee.AT_LEAST_ONCE) else list(found)
    failures = [problem.text for problem in problems if problem.verdict is Verdict.FAIL]
    doubt = _doubt(problems, ending, comparison, faults)
    if failures:
        verdict, reason = Verdict.FAIL, failures[0]
    elif forbidden:
        counts = ", ".join(f"{found[name]:,} {name}" for name in forbidden)
        rows = "row" if sum(found[name] for name in forbidden) == 1 else "rows"
        verdict, reason = Verdict.FAIL, f"The output has {counts} {rows}{_blame(faults, replay)}."
    elif doubt:
        verdict, reason = Verdict.INCONCLUSIVE, doubt
    else:
        verdict = Verdict.PASS
        plural = "s" * (len(faults) > 1)
        reason = f"The output kept its claim through {len(faults)} proven fault{plural}."

    settled = bool(ending and ending.complete and not failures)
    earlier = _of(EarlierJob, history)
    kept = [_kept(setup, list(found), beyond_repeats), *(_BY_NAME[job.kept] for job in earlier)]
    return Result(
        verdict=verdict,
        reason=reason,
        claimed=setup.claim,
        observed=str(min(kept)) if settled and verdict is not Verdict.INCONCLUSIVE else None,
        defects=comparison.defects if comparison else dict.fromkeys(DEFECTS, 0),
        forbidden=forbidden,
        comparison=comparison,
        vanished=vanished,
        problems=problems,
        hints=[
            *(problem.hint for problem in problems if problem.hint),
            *_hints(setup, comparison, replay),
            *_recap(earlier),
            *dict.fromkeys(note.text for note in _of(Note, history)),
        ],
        faults=faults,
        uncovered=_of(Uncovered, history),
        replay=replay,
        log=_log_tail(folder.logs),
        setup=setup,
        versions={k: v for entry in _of(Versions, history) for k, v in entry.of.items()},
        phases=_of(Phase, history),
        samples=_of(Sample, history),
        duration=max((getattr(entry, "at", 0.0) for entry in history), default=0.0),
        folder=str(folder.path),
    )


def as_earlier_job(result: Result) -> EarlierJob:
    """What must be remembered of an output that is about to be replaced."""
    found = _found(result.comparison, result.vanished)
    kept = _kept(
        result.setup, list(found), _beyond_repeats(found, result.comparison, result.faults)
    )
    return EarlierJob(result.comparison.observed_rows if result.comparison else 0, str(kept))


def _compare(folder: RunFolder, ending: Ending) -> Comparison | None:
    setup = folder.setup
    expected: Rows = folder.expected
    may_lack = ending.may_lack
    if not folder.observed.exists():
        return None
    if not folder.expected.exists():
        if setup.feed is None or setup.workload not in WORKLOADS:
            raise BadInput(f"{folder.expected} is missing.")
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
    # A pipeline that was cut short might yet have written these.
    pending = ["missing", "incorrect"] if setup.revises else ["missing"]
    return replace(
        found,
        defects=found.defects | dict.fromkeys(pending, 0),
        examples=found.examples | {name: [] for name in pending},
    )


def _found(comparison: Comparison | None, vanished: list[Vanished]) -> dict[str, int]:
    counts = {**(comparison.defects if comparison else {})}
    counts["vanished"] = sum(rows.count for rows in vanished)
    return {name: count for name, count in counts.items() if count}


def _beyond_repeats(
    found: dict[str, int], comparison: Comparison | None, faults: list[FaultRecord]
) -> list[str]:
    """The defects that processing some input twice does not explain."""
    explained = {"duplicate", "vanished"}
    wrong = found.get("conflicting", 0) + found.get("incorrect", 0)
    if comparison and comparison.overcounted >= wrong and any(fault.fired for fault in faults):
        explained |= {"conflicting", "incorrect"}
    return [name for name in found if name not in explained]


def _kept(setup: Setup, found: list[str], beyond_repeats: list[str]) -> Guarantee:
    if beyond_repeats:
        return Guarantee.AT_MOST_ONCE if found == ["missing"] else Guarantee.NONE
    if found:
        return Guarantee.AT_LEAST_ONCE
    if setup.keyed and setup.claim != str(Guarantee.EXACTLY_ONCE):
        return Guarantee.EFFECTIVELY_ONCE
    return Guarantee.EXACTLY_ONCE


def _doubt(
    problems: list[Problem],
    ending: Ending | None,
    comparison: Comparison | None,
    faults: list[FaultRecord],
) -> str | None:
    """Why output with no forbidden defect is still no PASS."""
    if problems:
        return problems[0].text
    if not ending or not ending.complete or not comparison:
        return "The run was cut short."
    if not comparison.observed_rows:
        return "No output came."
    for fault in faults:
        if not fault.fired:
            return f"The fault {fault.name} did not fire: {fault.proof}."
        if not fault.at_risk:
            return f"No data was at risk when the fault {fault.name} fired."
    return None if faults else "No fault was injected."


def _blame(faults: list[FaultRecord], replay: Replay | None) -> str:
    fired = [fault for fault in faults if fault.fired]
    if replay and replay.reproduced:
        fired = [fault for fault in fired if fault.name in replay.faults]
    if not fired:
        return ", with no fault needed"
    which = f"of {len(fired)} faults" if len(fired) > 1 else "fault"
    return f". The last {which}: {fired[-1].proof}"


def _hints(setup: Setup, comparison: Comparison | None, replay: Replay | None) -> list[str]:
    foreign = comparison.examples["foreign"] if comparison and setup.feed else []
    if any(example.identity.startswith('{"id": -') for example in foreign):
        return ["Negative ids come from aborted transactions. Set isolation.level=read_committed."]
    if replay and replay.reproduced and any(name.startswith("zombie") for name in replay.faults):
        return [
            "Nothing stopped the old process from writing beside its successor. If the two can "
            "never overlap where it runs, add --skip zombie."
        ]
    return []


def _recap(earlier: list[EarlierJob]) -> list[str]:
    if not earlier:
        return []
    rows = sum(job.rows for job in earlier)
    return [
        f"The run had {len(earlier) + 1} jobs, and shows the last one's output. Before it came "
        f"{rows:,} rows, which kept {min(_BY_NAME[job.kept] for job in earlier)}."
    ]


def _log_tail(logs: Path) -> str:
    lines = []
    for path in sorted(logs.glob("*.log")):
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 4000))
            lines += file.read().decode(errors="replace").splitlines()[-_LOG_LINES:]
    return "\n".join(lines[-2 * _LOG_LINES :])
