"""The expected output for a user's file: what their pipeline writes when nothing goes wrong."""

import time
from contextlib import ExitStack

from rig.oracle import BadInput, compare
from rig.qualify import phases
from rig.qualify.file_job import FileJob
from rig.qualify.result import Verdict
from rig.qualify.traffic import Traffic
from rig.qualify.trial import Context, Stop, Trial

_SLICES = 10


def establish(context: Context, job: FileJob, traffic: Traffic) -> None:
    """Run the pipeline twice, on batches of different sizes, and demand the same output."""
    context.folder.phase("first run without faults")
    first = _run(context, job, None)
    context.folder.phase("second run without faults")
    second = _run(context, job, traffic, len(first))
    try:
        found = compare(first, second, job.key, ignore=context.options.ignore)
    except BadInput as error:
        hint = "If later rows are meant to replace earlier ones, add --keyed."
        raise Stop(Verdict.INCONCLUSIVE, f"Without any fault: {error}", hint) from error
    if found.differing:
        raise Stop(
            Verdict.INCONCLUSIVE,
            f"Two runs without faults differ in these columns: {', '.join(found.differing)}.",
            f"Make the pipeline deterministic, or add --ignore for each.\n{found}",
        )
    if not found.exact:
        hint = f"--key must name columns that are the same in every run.\n{found}"
        raise Stop(Verdict.INCONCLUSIVE, "Two runs without faults wrote different rows.", hint)
    job.answer = first
    context.folder.save_rows(context.folder.expected, first)


def _run(context: Context, job: FileJob, traffic: Traffic | None, rows: int = 0) -> list[bytes]:
    with ExitStack() as on:
        trial = Trial(context, on, judged=False)
        since = 0.0
        if traffic:
            phases.start(trial, writing=False)
            since = time.time()
            for _ in range(_SLICES):
                trial.feeder.burst(max(1, job.size // _SLICES))
                trial.rest(0.2)
        trial.close_input()
        phases.start(trial)
        trial.insist(lambda: trial.watch.count >= rows, seconds=trial.patience)
        # Nothing says how much is to come. A timer that delayed the first rows may hold the last.
        phases.settle(trial, at_least=0 if traffic else 1.5 * trial.usual_recovery)
        phases.check_route(trial)
        if traffic:
            requests = trial.stage.requests(since)
            busy = [request.time for request in requests if request.changes_state]
            traffic.learn(requests, max(busy, default=since + 1) - since)
            traffic.note(trial.stage.requests())
        phases.stop(trial)
        job.last_identities = [seen.identity for seen in trial.watch.newest]
        job.revises |= trial.watch.revised
        return trial.watch.lines
