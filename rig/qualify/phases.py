"""The stretches of a trial between its faults: the start, each recovery, and the end."""

import time
from collections.abc import Callable
from contextlib import suppress

from rig.qualify.result import Note, Verdict
from rig.qualify.supervisor import Instance
from rig.qualify.traffic import Traffic
from rig.qualify.trial import Stop, Trial

GRACE_SECONDS = 10
"""From SIGTERM to SIGKILL."""
_AUTO_COMMIT_SECONDS = 6
_FALSE_STARTS = 5


def start(trial: Trial, writing: bool = True) -> None:
    """Wait for the pipeline's first output or, if not `writing`, for it to ask for input."""
    supervisor = trial.supervisor
    if not supervisor.starts:
        trial.folder.phase("starting the pipeline")
    limit = _FALSE_STARTS * len(supervisor.instances)

    def begun() -> bool:
        return bool(trial.watch.advances) or (not writing and trial.is_reading())

    trial.insist(lambda: begun() or len(supervisor.exits) >= limit)
    if begun():
        trial.usual_recovery = time.time() - supervisor.last_start
        return
    if len(supervisor.exits) >= limit:
        text = f"The pipeline exited {limit} times, lastly with code {supervisor.exits[-1]}, and"
        raise _no_output(trial, f"{text} wrote no output.")
    raise _no_output(trial, f"No output came in {trial.options.deadline:g} s.")


def _no_output(trial: Trial, text: str) -> Stop:
    stage = trial.stage
    if unreadable := _unreadable(trial):
        hint = unreadable
    elif not any(proxy.connections for proxy in stage.all_proxies("kafka")):
        hint = "It never connected to RIG_KAFKA_URL. If it is only slow to start, raise --deadline."
    elif not stage.was_written():
        hint = (
            f"It wrote nothing through RIG_{stage.store.upper()}_URL. Does it read RIG_INPUT from "
            "the earliest offset?"
        )
    else:
        hint = "It must write to RIG_OUTPUT and commit. If it upserts, add --keyed."
    return Stop(Verdict.INCONCLUSIVE, text, hint)


def _unreadable(trial: Trial) -> str | None:
    why = next(filter(None, (proxy.unreadable for proxy in trial.stage.all_proxies())), None)
    return why and f"Turn off TLS and protocol compression: {why}."


def check_route(trial: Trial) -> None:
    """No fault can be aimed at traffic that goes round the proxies."""
    stage = trial.stage
    if unreadable := _unreadable(trial):
        raise Stop(Verdict.INCONCLUSIVE, "The proxy cannot read the traffic.", unreadable)
    unused = [] if stage.was_written() else [stage.store]
    unused += [] if stage.requests(store="kafka") else ["kafka"]
    if unused:
        raise Stop(
            Verdict.INCONCLUSIVE,
            f"Output came, but the pipeline did not go through the proxy for {unused[0]}.",
            f"Have it connect to RIG_{unused[0].upper()}_URL, as given in its environment.",
        )


def learn(trial: Trial, traffic: Traffic, patient: bool) -> None:
    """Watch a stretch without faults, for the requests that are worth aiming at."""
    trial.folder.phase("learning its requests")
    since, enough = time.time(), trial.watch.advances + 3
    if not trial.insist(lambda: trial.watch.advances >= enough) and not trial.broken:
        raise trial.stalled("before any fault")
    if not patient:
        return
    trial.rest(since + 1 - time.time())

    def commits_are_due() -> bool:
        names = {request.name for request in trial.stage.requests(store="kafka")}
        commits = [r for r in trial.stage.requests(since, "kafka") if "OffsetCommit" in r.name]
        return "kafka.OffsetFetch" in names and not commits

    trial.wait(lambda: not commits_are_due(), _AUTO_COMMIT_SECONDS)
    traffic.learn(trial.stage.requests(since), time.time() - since)
    traffic.note(trial.stage.requests())


class CatchUp:
    """True once the output accounts for all input so far, and for some that comes later."""

    def __init__(self, trial: Trial) -> None:
        trial.look()
        self._trial, self._trace = trial, trial.trace
        self._mark, self._fed = trial.mark(), trial.feeder.count
        # The first may be what a dead pipeline had committed.
        self._enough = trial.watch.advances + 2

    def __call__(self) -> bool:
        if self._trace:
            return not self._trace.behind(self._mark) and self._trace.reached >= self._fed
        return self._trial.watch.advances >= self._enough

    def progress(self) -> int:
        behind = self._trace.behind(self._mark) if self._trace else 0
        return -behind or self._trial.watch.advances


def recover(trial: Trial, after: str) -> float | None:
    """Return how long the pipeline took to catch up, or None if the trial must end first."""
    began, caught_up = time.monotonic(), CatchUp(trial)

    def out_of_input() -> bool:
        return trial.exhausted and trial.is_reading()

    if not trial.insist(lambda: caught_up() or out_of_input(), caught_up.progress):
        if trial.broken:
            return None
        raise trial.stalled(f"after {after}")
    seconds = time.monotonic() - began if caught_up() else None
    await_stragglers(trial)
    return seconds


def await_stragglers(trial: Trial) -> None:
    """Rows that later ones have overtaken are lost, unless they come soon."""
    trial.audit()
    if not (trace := trial.trace):
        return
    skipped = set(filter(trace.passed, trial.audited.awaited))

    def arrived() -> bool:
        skipped.intersection_update(trial.audited.awaited)
        return not skipped

    if not trial.wait(arrived, trial.patience) and not trial.broken:
        trial.flowing = False
        _await_transactions(trial, arrived)
        trial.flowing = True
        trial.broken |= not arrived()


def _await_transactions(trial: Trial, arrived: Callable[[], bool]) -> None:
    """A transaction that is still open may hold the rows, or hide them from readers."""
    namespace = trial.stage.namespaces[trial.stage.store]
    deadline = time.monotonic() + trial.options.deadline
    while namespace.leftovers() and time.monotonic() < deadline:
        if trial.wait(arrived, 1, hasty=False):
            return


def finish(trial: Trial) -> bool:
    """Close the input, let the pipeline end its work, stop it, and read the output to its end.

    Return whether the pipeline had its full chance, so that an absent row is a lost one.
    """
    trial.folder.phase("draining")
    trial.stage.disarm()
    trial.close_input()
    complete = _drain(trial)
    if not trial.broken and not trial.audited.awaited:
        trial.folder.phase("waiting for late output")
        settle(trial)
    trial.folder.phase("reading the output")
    try:
        stop(trial)
    except TimeoutError as error:
        if not trial.broken:
            hint = "What it holds or hides is unknown. Lower transaction.timeout.ms."
            raise Stop(Verdict.INCONCLUSIVE, str(error), hint) from error
        # The defect stands, whatever becomes of the transaction.
        return complete and not trial.audited.awaited
    return complete


def _drain(trial: Trial) -> bool:
    trace, mark = trial.trace, trial.mark()

    def done() -> bool:
        return not trial.audited.awaited

    def at_the_end() -> bool:
        if trace:
            return not trace.behind(mark)
        alone, watch = trial.options.instances == 1, trial.watch
        working = alone and watch.advances > before
        return working and not watch.rows.keys().isdisjoint(trial.job.last_identities)

    def gives_up() -> bool:
        # With a defect in hand, the verdict does not hang on the rest.
        idle = time.monotonic() - trial.watch.advanced_at
        return trial.broken and idle > max(trial.patience, GRACE_SECONDS)

    before = trial.watch.advances
    trial.insist(lambda: done() or at_the_end() or gives_up(), hasty=False)
    trial.audit()
    if not done() and not at_the_end():
        return not trial.broken
    patience = min(trial.patience, trial.options.settle) if trial.broken else trial.patience
    if not trial.insist(done, seconds=patience, hasty=False) and not trial.broken:
        _await_transactions(trial, done)
    return True


def settle(trial: Trial, at_least: float = 0) -> None:
    """Wait until the output has stood still for a while, with the pipeline up and reading."""
    trial.wait(trial.is_reading, trial.options.deadline)
    quiet, began = max(trial.options.settle, 2 * trial.watch.cadence, at_least), time.monotonic()
    trial.wait(
        lambda: time.monotonic() - max(began, trial.watch.changed_at) > quiet,
        quiet + trial.options.deadline,
    )


def terminate(trial: Trial, instances: list[Instance]) -> bool:
    """Stop instances as an orchestrator would. Return whether SIGTERM was enough."""
    for instance in instances:
        instance.wanted = False
        trial.supervisor.terminate(instance, GRACE_SECONDS)
    obeyed = trial.wait(lambda: not any(i.launch for i in instances), GRACE_SECONDS, hasty=False)
    for launch in filter(None, (instance.launch for instance in instances)):
        launch.reap()
    return obeyed


def stop(trial: Trial) -> None:
    terminate(trial, trial.supervisor.instances)
    trial.supervisor.kill_all()
    for proxy in trial.stage.all_proxies(trial.stage.store):
        with suppress(TimeoutError):  # A request may wait for ever on a prepared transaction.
            proxy.settle()
    trial.stage.check_servers()
    trial.groups.expire()  # The next job may use the same group.
    trial.look(final=True)
    if leftovers := trial.stage.namespaces[trial.stage.store].leftovers():
        trial.folder.record(Note(f"The pipeline left behind: {'; '.join(leftovers[:5])}."))
