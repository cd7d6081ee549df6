"""Run folders with known contents, made with no server."""

from rig.oracle import WORKLOADS, Feed
from rig.qualify.record.folder import RunFolder
from rig.qualify.record.history import (
    Coverage,
    Ending,
    FaultRecord,
    Phase,
    Problem,
    Purpose,
    Replay,
    Sample,
    TrialStarted,
    Uncovered,
    Vanished,
    Versions,
)
from rig.qualify.record.result import Setup
from rig.verdict import Verdict

FEED, FED = Feed(), 200
MARKUP = "<img src=x onerror=alert(1)></pre></svg>[/bold] {{ 7 * 7 }} \x1b[2J \u202e &amp;"


def fault(number, fired=True, name="kill-after:postgres.COMMIT", proof="killed", recovery=0.5):
    kind, _, target = name.partition(":")
    return FaultRecord(
        number, 2.0 * number, name, kind, target, fired, fired, proof, recovery, trial=1
    )


def make_run(path, *entries, repeat=0, claim="exactly-once", subject="python pipeline.py", more=()):
    setup = Setup(
        subject=subject,
        workload="copy",
        store="postgres",
        claim=claim,
        seed=7,
        started=1_800_000_000,
        key=["id"],
        feed=FEED,
    )
    run = RunFolder.create(path, setup)
    run.record(TrialStarted(0, 1, Purpose.VERDICT))
    trial = run.trial(1).make()
    rows = list(WORKLOADS["copy"].answer(FEED, FED))
    trial.save_rows(trial.observed, [*rows, *rows[:repeat], *more])
    samples = [Sample(at, 20 * at, 20 * max(at - 1, 0)) for at in range(11)]
    for entry in (*samples, *entries, Ending(10, FED, complete=True)):
        (run if isinstance(entry, Versions | Replay | Coverage) else trial).record(entry)
    run.record(Phase(10, "done"))
    return run


def passing(path):
    gap = Uncovered("zombie, kill", "left out", {"zombie": ["a.B", "a.C"], "kill": []})
    return make_run(path, fault(1), fault(2, name="sigterm", recovery=2.0), gap).path


def failing(path):
    replay = Replay(["kill-after:postgres.COMMIT"], "rig qualify --faults " + "x" * 200, True)
    return make_run(path, fault(1), replay, repeat=2).path


def inconclusive(path):
    return make_run(path, fault(1), fault(2, fired=False, proof="none came", recovery=None)).path


def full_of_markup(path):
    """Every text that a user or their pipeline controls holds markup and control characters."""
    folder = make_run(
        path,
        fault(1, name=f"{MARKUP}:{MARKUP}", proof=MARKUP),
        Versions({MARKUP: MARKUP}),
        Uncovered(MARKUP, MARKUP),
        Vanished(3, 1, [MARKUP]),
        Problem(4, Verdict.FAIL, MARKUP, MARKUP),
        Replay([], MARKUP, False),
        subject=MARKUP,
        more=[{"id": 9999, "account": MARKUP, "amount": 1, "ts": 1}],
    )
    (folder.trial(1).logs / "0.log").write_bytes(MARKUP.encode() + b"\xff\0")
    return folder.path


def cut_short(path):
    """As SIGKILL leaves it in its first moments."""
    return RunFolder.create(path, make_run(path.with_name("whole")).setup).path
