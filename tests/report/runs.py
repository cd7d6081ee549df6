"""Run folders with known contents, made with no server."""

from typing import NamedTuple

from msgspec.structs import replace

from rig.oracle import WORKLOADS, Feed
from rig.qualify.record.folder import RunFolder
from rig.qualify.record.history import (
    Cell,
    Coverage,
    Ending,
    FaultRecord,
    Phase,
    Problem,
    Purpose,
    Replay,
    Sample,
    Stall,
    Status,
    Step,
    Steps,
    TrialStarted,
    Uncovered,
    Vanished,
    Versions,
)
from rig.qualify.record.result import Setup
from rig.verdict import Verdict

FEED, FED = Feed(), 200
ORDERS, OFFSETS = "postgres.COMMIT/orders", "kafka.OffsetCommit/input"
MARKUP = "<img src=x onerror=alert(1)></pre></svg>[/bold] {{ 7 * 7 }} \x1b[2J \u202e &amp;"
SETUP = Setup(
    subject="python pipeline.py",
    workload="copy",
    store="postgres",
    claim="exactly-once",
    seed=7,
    started=1_800_000_000,
    key=["id"],
    feed=FEED,
)


def fault(number, fired=True, name="kill-after:postgres.COMMIT", proof="killed", recovery=0.5):
    kind, _, target = name.partition(":")
    return FaultRecord(
        number, 2.0 * number, name, kind, target, fired, fired, proof, recovery, trial=1
    )


class Played(NamedTuple):
    """A trial, whose output repeats or lacks so many rows, or has `more`."""

    entries: list
    repeat: int = 0
    lack: int = 0
    more: tuple = ()
    complete: bool = True
    purpose: Purpose = Purpose.VERDICT


def run_of(path, *trials, entries=(), **options):
    run = RunFolder.create(path, replace(SETUP, **options))
    rows = list(WORKLOADS["copy"].answer(FEED, FED))
    samples = [Sample(at, 20 * at, 20 * max(at - 1, 0)) for at in range(11)]
    for number, played in enumerate(trials, 1):
        run.record(TrialStarted(0, number, played.purpose))
        trial = run.trial(number).make()
        trial.save_rows(
            trial.observed, [*rows[played.lack :], *rows[: played.repeat], *played.more]
        )
        for entry in (*samples, *played.entries, Ending(10, FED, played.complete)):
            trial.record(entry)
    for entry in (*entries, Phase(10, "done")):
        run.record(entry)
    return path


def make_run(path, *entries, repeat=0, more=(), **options):
    """A run of one trial."""
    of_run = [entry for entry in entries if isinstance(entry, Versions | Replay | Coverage)]
    trial = Played([entry for entry in entries if entry not in of_run], repeat, more=more)
    return RunFolder.open(run_of(path, trial, entries=of_run, **options))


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


def explored(path, first=ORDERS, second=OFFSETS, text="The fault strikes."):
    """Two findings, one of them with a diagram, and a table of sites."""
    name = f"kill-before:{second}"
    crash = replace(fault(1, name=name), previous=first, site=second)
    steps = [
        Step(1.9, 1, "postgres.INSERT/orders%pending", "postgres", count=12),
        Step(1.95, 1, first, "postgres", lasting=True),
        Step(2, 0, text),
        Step(2.4, 2, second, "kafka", lasting=True),
    ]
    cells = [
        Cell("kill-after", first, Status.DONE),
        Cell("kill-after", second, Status.NOT_REACHED, text),
        Cell("zombie", second, Status.NOT_APPLICABLE, text),
        Cell("kill-between", f"{first}..{second}", Status.COVERED, text, lead=name),
        Cell("server-restart", "postgres", Status.LEFT_OUT, text),
    ]
    wrong = Played([crash, Steps(1, steps)], repeat=2)
    hung = Played([fault(1), Stall(5, text, "", [fault(1).name], recovered=True)])
    run_of(path, wrong, hung, entries=[Coverage(cells, 15, 2)])
    (path / "trials/1/logs/0.log").write_text(f"ERROR {text}\n")
    return path


def explored_with_markup(path):
    return explored(path, f"postgres.{MARKUP}", f"kafka.{MARKUP}", f'">{MARKUP}')
