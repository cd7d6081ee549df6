"""Scenarios that any `CommittingSink` must come through."""

from rig.faults import Fault, select
from rig.qualify.cluster.controls import Controls
from rig.qualify.scenarios.pins import (
    NOBODY_DIES,
    WORKERS_OUTLIVE_THE_COORDINATOR,
    Pin,
    after_each,
    keeps_checkpoint,
    rewinds,
    seen,
    survives,
)
from rig.qualify.scenarios.scenario import scenario

COMPLETED = "coordinator.after_completed_marker"
UNMARKED = "coordinator.before_completed_marker"


def storm(run: Controls, *faults: Fault) -> None:
    """Kill one worker, lose the other as it drains, and start both again with `faults`."""
    second = run.arm("worker-1", "worker.before_drain")
    run.inject("worker-0", "sink.after_prepare", "freeze")
    run.cluster["worker-0"].kill()
    run.fired(second)
    for name in ("worker-0", "worker-1"):
        run.cluster.start(name, *faults)
    run.progress()


@scenario(seen("fired", times=2), keeps_checkpoint(COMPLETED), WORKERS_OUTLIVE_THE_COORDINATOR)
def repeated_completed_marker(run: Controls) -> None:
    """The coordinator dies on marking a checkpoint, and so does its successor, at its first."""
    run.inject("coordinator", COMPLETED)
    run.cluster.start("coordinator", inherited := Fault(COMPLETED))
    run.fired(inherited)
    run.recover()


@scenario(keeps_checkpoint("sink.before_commit"), seen("worker_lost", 2), survives("coordinator"))
def cascading_worker_loss(run: Controls) -> None:
    """One worker dies before its commit, and the other is killed at the first commit after."""
    run.inject("worker-0", "sink.before_commit")
    second = run.arm("worker-1", "sink.before_commit", "freeze", nth=3)
    run.cluster.revive()
    run.fired(second)
    run.cluster["worker-1"].kill()
    run.recover()


@scenario(seen("worker_lost", times=3, worker=1, state="draining"), survives("coordinator"))
def restart_storm(run: Controls) -> None:
    """Three times over, a second worker is lost while the job drains after the first."""
    for _ in range(3):
        storm(run)


@scenario(
    seen("restarting", reason="checkpoint_failed"), rewinds("checkpoint.before_write"), NOBODY_DIES
)
def failed_checkpoint_rewinds(run: Controls) -> None:
    """A snapshot cannot be written. Its interval is aborted, and so has to be replayed."""
    run.inject("worker-0", "checkpoint.before_write", "throw")
    run.recover()


@scenario(seen("worker_lost", times=2, reason="replaced"), seen("superseded", times=2))
def zombie_worker(run: Controls) -> None:
    """A frozen worker is replaced, and thaws to go on with its prepare. Another, its commit."""
    for point in ("sink.before_prepare", "sink.before_commit"):
        since = len(run.journal.events)
        run.inject("worker-0", point, "freeze")
        zombie = run.cluster["worker-0"]
        run.cluster.start("worker-0")
        run.wait("deployed", since)
        run.progress()
        zombie.thaw()
        run.wait("superseded", pid=zombie.pid)
        run.progress()


@scenario(
    after_each(
        UNMARKED,
        "its checkpoint never completes",
        lambda fault, later: not select(later, "completed", checkpoint=fault["checkpoint"]),
    ),
    rewinds(UNMARKED),
    WORKERS_OUTLIVE_THE_COORDINATOR,
)
def deposed_coordinator(run: Controls) -> None:
    """A coordinator freezes on the point of marking a checkpoint, and thaws under its successor."""
    run.inject("coordinator", UNMARKED, "freeze")
    deposed = run.cluster["coordinator"]
    run.cluster.start("coordinator")
    run.progress()
    deposed.thaw()
    run.wait("deposed", pid=deposed.pid)
    run.progress()


@scenario(
    Pin(
        "the job ran at parallelism 4, 2 and 3",
        lambda events: [e["parallelism"] for e in select(events, "deployed")] == [4, 2, 3],
    ),
    keeps_checkpoint(COMPLETED),
)
def rescale(run: Controls) -> None:
    """From 4 to 2 through a crash that leaves four commits pending, then to 3 while running."""
    run.inject("coordinator", COMPLETED)
    run.cluster.rescale(2)
    run.recover()
    run.cluster.rescale(3)
    run.wait("deployed", parallelism=3)
    run.progress(3)


SCENARIOS = [
    repeated_completed_marker,
    cascading_worker_loss,
    restart_storm,
    failed_checkpoint_rewinds,
    zombie_worker,
    deposed_coordinator,
    rescale,
]
