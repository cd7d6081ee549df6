"""Turns failed trials into findings that say what happened, and around which requests."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from rig.qualify.judge import logs
from rig.qualify.judge.trial import TrialResult
from rig.qualify.record.history import (
    FaultRecord,
    Replay,
    Stall,
    Steps,
    Vanished,
    WindowSeen,
    entries,
)
from rig.qualify.record.result import Finding

_FEATURES = {"aborted-input": "the input's aborted transactions"}
_ROWS_SHOWN = 3


def findings(
    trials: Sequence[TrialResult], shown: TrialResult, replay: Replay | None
) -> list[Finding]:
    """Each distinct one, the shown trial's first. The same kind at the same place is one."""
    windows = [window for trial in trials for window in entries(WindowSeen, trial.history)]
    distinct: dict[tuple[object, ...], Finding] = {}
    for trial in sorted(trials, key=lambda trial: trial is not shown):
        for finding in _of_trial(trial, replay if trial is shown else None, windows):
            key = (*finding.kinds, finding.before, finding.after, finding.allowed)
            first = distinct.setdefault(key, finding)
            name = ",".join(finding.faults)
            if name and finding.faults != first.faults and name not in first.also:
                distinct[key] = replace(first, also=[*first.also, name])
    return sorted(distinct.values(), key=lambda finding: finding.allowed)


def _of_trial(
    trial: TrialResult, replay: Replay | None, windows: list[WindowSeen]
) -> Iterator[Finding]:
    if trial.forbidden:
        yield _defect(trial, replay, windows)
    for stall in trial.stalls:
        yield _stall(trial, stall, windows)


def _defect(trial: TrialResult, replay: Replay | None, windows: list[WindowSeen]) -> Finding:
    found = trial.found
    counts = ", ".join(f"{found[name]:,} {name}" for name in trial.forbidden)
    noun = "row" if sum(found[name] for name in trial.forbidden) == 1 else "rows"
    narrowed = replay if replay and replay.reproduced else None
    faults = narrowed.faults if narrowed else trial.suspects
    if narrowed and trial.setup.format == 1:  # Its reason counts each time that they fired.
        faults = [name for name in trial.suspects if name in narrowed.faults]
    # A defect that showed in mid-trial belongs to the last fault. One at the end may be any's.
    is_pinned = bool(narrowed) or trial.seen_early or len(faults) == 1 or not trial.complete
    last = _record_of(trial, faults[-1]) if faults else None
    if not last:
        feature = _FEATURES.get(narrowed.feature) if narrowed else None
        blame = ", with no fault needed" + (f": {feature} bring it about" if feature else "")
    elif is_pinned or trial.setup.format == 1:
        which = f"of {len(faults)} faults" if len(faults) > 1 else "fault"
        blame = f". The last {which}: {last.proof}"
    else:
        blame, last = f" after {len(faults)} faults, of which any may be the cause", None
    if last and not narrowed and trial.setup.format > 1:
        faults = faults[-1:]
    examples = trial.comparison.examples if trial.comparison else {}
    rows = [
        f"{kind}: {row}" for kind in trial.forbidden for row in examples.get(kind, [])[:_ROWS_SHOWN]
    ]
    for vanished in entries(Vanished, trial.history)[:1]:
        rows += [f"vanished: {row}" for row in vanished.examples[:_ROWS_SHOWN]]
    text = f"The output has {counts} {noun}{blame}."
    finding = Finding(
        kinds=trial.forbidden, text=text, faults=faults, trial=trial.number, rows=rows
    )
    return _explained(finding, trial, last, windows)


def _stall(trial: TrialResult, stall: Stall, windows: list[WindowSeen]) -> Finding:
    outcome = "A restart got it going again." if stall.recovered else "A restart did not help."
    finding = Finding(
        kinds=["stall"],
        text=f"{stall.text} {outcome}",
        allowed=stall not in trial.forbidden_stalls,
        faults=stall.faults[-1:],
        trial=trial.number,
    )
    last = _record_of(trial, stall.faults[-1]) if stall.faults else None
    return _explained(finding, trial, last, windows)


def _record_of(trial: TrialResult, name: str) -> FaultRecord | None:
    """Narrowing may have stripped a fault of its lead-ins."""
    fired = [fault for fault in trial.faults if fault.fired]
    return next((f for f in reversed(fired) if name == f.name or f.name.endswith(f"~{name}")), None)


def _explained(
    finding: Finding, trial: TrialResult, fault: FaultRecord | None, windows: list[WindowSeen]
) -> Finding:
    if not fault:
        return replace(finding, errors=logs.errors_after(trial.path / "logs", ""))
    steps = [found for found in entries(Steps, trial.history) if found.number == fault.number]
    following = fault.site
    if fault.site == fault.previous and not fault.windows:  # The request that it hit was run.
        after = [window for window in windows if window.first == fault.previous]
        in_steady_work = [window for window in after if not window.lead] or after
        others = [window for window in in_steady_work if window.second != window.first]
        likeliest = sorted(others or in_steady_work, key=lambda window: not window.one_connection)
        following = likeliest[0].second if likeliest else ""
    return replace(
        finding,
        before=fault.previous,
        after=following,
        steps=steps[-1].steps if steps else [],
        errors=logs.errors_after(trial.path / "logs", fault.name),
    )
