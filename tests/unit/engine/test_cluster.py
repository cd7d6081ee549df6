"""The coordinator and workers, on threads and as processes."""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from contextlib import closing
from queue import SimpleQueue

import psutil
import pytest

from rig import StagedDataLost
from rig.engine import Dag, EventTime
from rig.engine.cluster.job import Job
from rig.engine.cluster.link import Link, Listener
from rig.engine.cluster.processes import Cluster
from rig.faults import EXIT_CODE, POINTS, Fault, wait_for
from rig.harness import (
    CollectSink,
    LifecycleError,
    PipelineFailure,
    TestCluster,
    TestSource,
    TransactionalTestSink,
)
from rig.servers.process import is_running
from tests.unit.harness.subjects import add_amount, first

EVENTS = [(f"key-{number % 20}", 1, number) for number in range(600)]
SUMS = Counter(
    (f"key-{key}", start, start + 100, 5) for key in range(20) for start in range(0, 600, 100)
)


class Gated(TestSource):
    """Stops half way until the file `gate` exists."""

    def __init__(self, gate):
        super().__init__(EVENTS)
        self._gate = gate

    def poll(self):
        return [] if self.position() == 75 and not self._gate.exists() else super().poll()


def sums(sink, source=None):
    time = EventTime(lambda event: event[2])
    events = Dag().source(source or TestSource(EVENTS), splits=4, event_time=time)
    events.key_by(first).window(100, int, add_amount).sink(sink)
    return events.dag


def await_half(journal):
    journal.wait("confirmed", since=len(journal.events), watermark=lambda time: time > 290)


@pytest.fixture
def cluster():
    with TestCluster(restarts=3) as cluster:
        yield cluster


@pytest.mark.parametrize(("workers", "parallelism"), [(1, 1), (2, 3), (3, 2), (2, 6)])
def test_a_keyed_job_gives_the_same_result_at_any_size(workers, parallelism):
    with TestCluster(workers=workers, parallelism=parallelism) as cluster:
        cluster.execute(sums(sink := CollectSink()))
    assert Counter(sink.values) == SUMS


def test_an_error_ends_the_job_once_the_restarts_are_spent(cluster):
    stream = Dag().source(TestSource([0])).map(lambda n: 1 / n, name="invert")
    with pytest.raises(PipelineFailure, match=r"invert: .*ZeroDivisionError"):
        cluster.execute(stream.dag)
    assert len(cluster.journal.find("deployed")) == 4


def test_a_record_that_cannot_be_shuffled_is_an_error(cluster):
    locks = Dag().source(TestSource([0])).map(lambda n: threading.Lock(), name="lock")
    locks.key_by(lambda lock: "").sink(CollectSink())
    with pytest.raises(PipelineFailure, match=r"lock: .*cannot pickle"):
        cluster.execute(locks.dag)


class Resolving(TransactionalTestSink):
    """Loses whatever is staged when the job restarts."""

    def resolve(self, handle):
        self.abort(handle)
        self.commit(handle)
        return "ledger"


@pytest.mark.parametrize("kind", [TransactionalTestSink, Resolving])
@pytest.mark.parametrize("point", POINTS[:-2])
def test_a_throw_at_any_step_of_a_checkpoint_is_recovered(cluster, kind, point):
    cluster.execute(sums(sink := kind()), Fault(point, "throw"))
    assert Counter(sink.committed_values) == SUMS
    assert sink.pending_checkpoints == []
    has_point = kind is Resolving or "receipt" not in point
    assert (
        len(cluster.journal.find("fired")) == len(cluster.journal.find("restarting")) == has_point
    )


def test_a_coordinator_is_deposed_and_a_worker_superseded(cluster, tmp_path):
    cluster.submit(sums(sink := TransactionalTestSink(), Gated(tmp_path / "gate")))
    await_half(cluster.journal)
    cluster.start_coordinator()
    cluster.journal.wait("deposed")
    await_half(cluster.journal)
    cluster.start_worker(1)
    cluster.journal.wait("superseded")
    (tmp_path / "gate").touch()
    cluster.await_completion()
    assert (cluster.errors, Counter(sink.committed_values)) == ([], SUMS)


def test_a_job_carries_on_from_its_directory_at_another_parallelism(tmp_path):
    dag = sums(sink := TransactionalTestSink(), Gated(tmp_path / "gate"))
    for parallelism in (4, 2):
        with TestCluster(tmp_path / "job", parallelism=parallelism) as cluster:
            cluster.submit(dag)
            await_half(cluster.journal)
    (tmp_path / "gate").touch()
    with TestCluster(tmp_path / "job", parallelism=3) as cluster:
        cluster.execute(dag)
        assert [event["parallelism"] for event in cluster.journal.find("deployed")] == [4, 2, 3]
    assert Counter(sink.committed_values) == SUMS


def test_a_rescale_waits_for_a_replay_to_finish(tmp_path):
    """The replay is held short of its horizon, across several checkpoints and a restart."""
    slow = tmp_path / "slow"

    class Held(TestSource):
        def poll(self):
            return [] if self.position() == 40 and slow.exists() else super().poll()

    class Losing(Resolving):
        def commit(self, handle):
            if self._context.subtask == 1 and not self.aborts:
                slow.touch()
                raise StagedDataLost
            super().commit(handle)

    with TestCluster(restarts=1, interval=60, parallelism=2) as first_run:
        first_run.submit(dag := sums(sink := Losing(), Held(EVENTS)))
        first_run.journal.wait("deployed", suppressing=[0])
        with TestCluster(first_run.directory, parallelism=3) as second:
            second.submit(dag)
            second.journal.wait("confirmed", suppressed=bool)
            since = len(second.journal.events)
            second.start_worker(0)
            assert second.journal.wait("deployed", since)["suppressing"] == [0]
            assert {event["parallelism"] for event in second.journal.find("deployed")} == {2}
            slow.unlink()
            second.await_completion()
    assert Counter(sink.committed_values) == SUMS


def test_misuse_is_explained(cluster, tmp_path):
    dag = sums(CollectSink())
    with pytest.raises(LifecycleError, match="submit"):
        cluster.await_completion()
    with pytest.raises(ValueError, match="take the test with it"):
        cluster.submit(dag, Fault("sink.before_commit"))
    with pytest.raises(ValueError, match="parallelism from 1"):
        Job(dag, tmp_path, parallelism=0)
    with pytest.raises(LookupError, match="choose from coordinator, worker-0, worker-1"):
        Cluster(Job(dag, tmp_path)).start("worker-2")
    with pytest.raises(ValueError, match="never reaches"):
        Cluster(Job(dag, tmp_path)).start("coordinator", Fault("sink.before_commit"))


def test_a_peer_without_the_secret_is_not_listened_to():
    heard = SimpleQueue()
    with closing(Listener(b"secret", lambda link, message: heard.put(message))) as listener:
        Link(listener.port, b"guess", lambda link, message: None).send("intruder")
        assert heard.get(timeout=30) is None
        with socket.create_connection(("127.0.0.1", listener.port)) as raw:
            raw.sendall(len(data := pickle.dumps("intruder")).to_bytes(4) + data)
            assert heard.get(timeout=30) is None
        Link(listener.port, b"secret", lambda link, message: None).send("friend")
        assert heard.get(timeout=30) == "friend"


def test_processes_survive_an_exit_and_a_silence(tmp_path):
    sink, gate = TransactionalTestSink(tmp_path / "ledger"), tmp_path / "gate"
    job = Job(sums(sink, Gated(gate)), tmp_path / "job", silence=1)
    with Cluster(job, {"worker-0": [Fault("sink.before_commit")]}) as cluster:
        wait_for(lambda: cluster["worker-0"].exit_code == EXIT_CODE, "the exit", 60)
        assert cluster.revive() == ["worker-0"]
        await_half(cluster.journal)
        since = len(cluster.journal.events)
        cluster["worker-1"].freeze()
        cluster.journal.wait("worker_lost", since, worker=1, reason="silent")
        cluster["worker-1"].thaw()
        gate.touch()
        assert cluster.journal.wait("ended")["errors"] == []
    assert Counter(sink.committed_values) == SUMS


PARENT = """
import os, sys, pathlib
from rig.engine import Dag
from rig.engine.cluster.job import Job
from rig.engine.cluster.processes import Cluster
from tests.unit.engine.test_cluster import Gated

root = pathlib.Path(sys.argv[1])
with Cluster(Job(Dag().source(Gated(root / "gate")).dag, root)) as cluster:
    cluster.journal.wait("confirmed")
    cluster["worker-0"].freeze()
    print(*(cluster[name].pid for name in cluster.names), flush=True)
    sys.stdin.read()
"""


def test_no_process_outlives_a_killed_parent_even_if_frozen(tmp_path, pytestconfig):
    command, pipes = [sys.executable, "-c", PARENT, tmp_path], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipes, stdout=pipes, cwd=pytestconfig.rootpath) as parent:
        children = [psutil.Process(int(pid)) for pid in parent.stdout.readline().split()]
        os.kill(parent.pid, signal.SIGKILL)
    try:
        assert len(children) == 3
        wait_for(lambda: not any(map(is_running, children)), "the orphans to end", 30)
    finally:
        for child in filter(is_running, children):
            child.kill()
