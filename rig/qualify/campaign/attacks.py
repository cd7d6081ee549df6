"""The faults of a campaign. Each script leaves the job whole, and publishing again."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

from rig.adapters.kafka.two_phase import KafkaTwoPhaseSink
from rig.connector import CommittingSink
from rig.engine.replay import ResolvingSink
from rig.faults.processes import FaultNotProven, restart_server, server_paused
from rig.oracle import BadInput
from rig.qualify.campaign.soak import Soak
from rig.qualify.scenarios import MATRIX, general, kafka_2pc
from rig.qualify.scenarios.matrix import RECEIPT_POINT
from rig.servers import Namespace

_OTHER_POINTS = (
    "checkpoint.before_write",
    "checkpoint.after_write",
    "coordinator.before_confirmed_marker",
)
_LATENCY_SECONDS = 0.05
_BLACK_HOLE_SECONDS = 1


@dataclass(frozen=True, slots=True)
class Attack:
    kind: str
    target: str
    weight: float
    """Its share of the random faults."""
    script: Callable[[Soak], None]

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.target}"


def catalogue(sink: CommittingSink, stores: Sequence[str]) -> Iterator[Attack]:
    """Every attack on a job that reads Kafka and writes to `stores`."""
    for point in (*MATRIX, *_OTHER_POINTS):
        if point != RECEIPT_POINT or isinstance(sink, ResolvingSink):
            yield Attack("exit", point, 4, partial(_at_point, point, "exit"))
    for point in ("checkpoint.before_write", "sink.before_commit"):
        yield Attack("throw", point, 2, partial(_at_point, point, "throw"))
    for victims, weight in (("worker", 12), ("coordinator", 8), ("all", 3)):
        yield Attack("kill", victims, weight, partial(_kill, victims))
    yield Attack("zombie", "worker", 2, general.zombie_worker.script)
    yield Attack("zombie", "coordinator", 2, general.deposed_coordinator.script)
    yield Attack("cascade", "drain", 2, general.storm)
    yield Attack("cascade", "commit", 2, general.cascading_worker_loss.script)
    yield Attack("cascade", "marker", 2, general.repeated_completed_marker.script)
    yield Attack("rescale", "job", 3, _rescale)
    if isinstance(sink, KafkaTwoPhaseSink):
        yield Attack("fence", "uncommitted", 3, kafka_2pc.fenced_partial_commit.script)
        yield Attack("fence", "unreceipted", 3, kafka_2pc.fenced_in_the_ack_window.script)
    for store in stores:
        yield Attack("drop-reply", store, 3, partial(_drop_replies, store))
        yield Attack("latency", store, 1, partial(_slow, store, "latency", _LATENCY_SECONDS))
        yield Attack(
            "black-hole", store, 1, partial(_slow, store, "black-hole", _BLACK_HOLE_SECONDS)
        )
    for server in dict.fromkeys(["kafka", *stores]):
        yield Attack("pause", server, 2, partial(_pause, server))
        yield Attack("restart", server, 0.5, partial(_restart, server))


def chosen(sink: CommittingSink, stores: Sequence[str], only: Sequence[str]) -> list[Attack]:
    """The attacks that `only` has the name or the kind of, or all if it is empty."""
    attacks = list(catalogue(sink, stores))
    for wanted in only:
        if not any(wanted in (attack.name, attack.kind) for attack in attacks):
            choices = ", ".join(attack.name for attack in attacks)
            raise BadInput(f"No fault is called {wanted!r}; choose from {choices}.")
    return [attack for attack in attacks if not only or {attack.name, attack.kind} & {*only}]


def obstacle(attack: Attack, run: Soak) -> str | None:
    """Why an attack cannot be made on a job that is running, if it cannot."""
    if attack.target not in run.namespaces:
        return None
    namespace = run.namespaces[attack.target]
    if attack.kind in ("pause", "restart"):
        return None if namespace.server.controllable else "the rig did not start this server"
    if not _routine_writes(namespace):
        return f"the proxy at {attack.target}.url saw no writes by the sink"
    return None


def schedule(attacks: Sequence[Attack], random: Random) -> Iterator[Attack]:
    """Each attack once, and then endless draws by weight."""
    yield from random.sample(attacks, len(attacks))
    weights = [attack.weight for attack in attacks]
    while True:
        yield from random.choices(attacks, weights)


def _at_point(point: str, action: str, run: Soak) -> None:
    run.inject("coordinator" if point.startswith("coordinator.") else run.a_worker(), point, action)
    run.recover()


def _kill(victims: str, run: Soak) -> None:
    names = {"worker": [run.a_worker()], "coordinator": ["coordinator"], "all": run.cluster.names}
    # Or it would always come at the same step, just after a confirmation.
    run.idle(run.random.uniform(0, 2 * run.cluster.job.interval))
    for name in names[victims]:
        run.cluster[name].kill()
    run.recover()


def _rescale(run: Soak) -> None:
    """The job comes back from a crash at another parallelism, with commits pending."""
    parallelism = run.random.choice([n for n in (2, 3, 4) if n != run.cluster.job.parallelism])
    run.inject("coordinator", general.COMPLETED)
    run.cluster.rescale(parallelism)
    run.recover(1)
    run.wait("deployed", parallelism=parallelism)
    run.progress(3)


def _routine_writes(namespace: Namespace) -> list[str]:
    """The requests that change state at every checkpoint, once the log holds a few of those."""
    requests = namespace.proxy.requests if namespace.proxy else []
    counts = Counter(request.name for request in requests if request.changes_state)
    return sorted(name for name, count in counts.items() if count >= Soak.WATCHED_CHECKPOINTS)


def _on_the_wire(run: Soak, store: str, request: str, action: str, seconds: float | None) -> None:
    fault = run.namespaces[store].proxy.arm(request, action, seconds=seconds)
    try:
        run.until(lambda: fault.wait(0), f"{action} at {request} to fire")
    except TimeoutError:
        raise FaultNotProven(str(fault)) from None
    run.journal.record("wire_fault", story=str(fault))
    run.progress()
    fault.release()


def _drop_replies(store: str, run: Soak) -> None:
    """The sink loses the answer to each kind of write in turn."""
    run.watch()
    for request in _routine_writes(run.namespaces[store]):
        _on_the_wire(run, store, request, "drop-reply", None)
    run.recover()


def _slow(store: str, action: str, seconds: float, run: Soak) -> None:
    _on_the_wire(run, store, "*", action, seconds)
    run.recover()


def _pause(server: str, run: Soak) -> None:
    with server_paused(run.namespaces[server], run.journal):
        run.idle(run.random.uniform(0, 2))
    run.recover()


def _restart(server: str, run: Soak) -> None:
    restart_server(run.namespaces[server], run.journal)
    run.recover()
