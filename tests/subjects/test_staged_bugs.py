"""Publicly reported bugs whose triggers are staged by hand, on the releases that have them.

Each test asserts the defect itself, so it fails if the rig stops seeing it.
"""

import os
import shutil
import signal
import subprocess

import pytest
from confluent_kafka import Producer

from rig.adapters.kafka.readback import read_topic
from rig.oracle import WORKLOADS, Event, compare
from tests.subjects.environments import EXAMPLES, OLD_PYTHON, python_with

pytestmark = pytest.mark.nightly

EVENTS = [Event(number, "account-0", 10 + number, 0) for number in range(5)]


class Bench:
    """A topic in, a topic out, and a subject that is killed just after it commits an offset."""

    def __init__(self, kafka, state):
        self.kafka, self.state = kafka, state
        self.environment = {
            "RIG_KAFKA_URL": kafka.url,
            "RIG_JOB": kafka.name,
            "RIG_STATE_DIR": str(state),
            "RIG_INPUT": kafka.topic("in"),
            "RIG_OUTPUT": kafka.topic("out"),
        }
        self.command = []

    def feed(self, events):
        producer = Producer({"bootstrap.servers": self.kafka.direct_url})
        for event in events:
            producer.produce(self.environment["RIG_INPUT"], event.json(), event.account)
        assert producer.flush(30) == 0

    def run_until_it_commits(self, meanwhile=tuple):
        proxy = self.kafka.proxy
        fault = proxy.arm("kafka.OffsetCommit", "kill-after", kill=lambda: subject.kill())
        subject = subprocess.Popen(self.command, env=os.environ | self.environment)
        try:
            meanwhile()
            assert subject.wait(90) == -signal.SIGKILL
            assert fault.fired, fault
        finally:
            subject.kill()
            subject.wait()
        proxy.settle()

    def defects(self, workload, events, observed=None):
        if observed is None:
            observed = read_topic(self.kafka.direct_url, self.environment["RIG_OUTPUT"])
        result = compare(WORKLOADS[workload].expected(events), observed, "id")
        print(result)
        return {name: count for name, count in result.defects.items() if count}


@pytest.fixture
def bench(kafka, tmp_path):
    return Bench(kafka, tmp_path / "state")


@pytest.mark.parametrize(("release", "defects"), [("3.9.0", {"incorrect": 1}), ("3.10.0", {})])
def test_quix_does_not_recover_a_changelog_of_one_record(bench, release, defects):
    """https://github.com/quixio/quix-streams/pull/769"""
    python = python_with(f"quixstreams=={release}", version=OLD_PYTHON)
    bench.command = [python, EXAMPLES / "quix/pipeline.py", "running-total", "at-least-once"]
    bench.feed(EVENTS[:1])
    bench.run_until_it_commits()
    shutil.rmtree(bench.state)
    bench.feed(EVENTS[1:2])
    bench.run_until_it_commits()
    assert bench.defects("running-total", EVENTS[:2]) == defects


@pytest.mark.parametrize(("stalled", "defects"), [(True, {"missing": 1}), (False, {})])
def test_faust_commits_past_an_event_that_is_still_being_written(bench, redis, stalled, defects):
    """https://github.com/faust-streaming/faust/issues/606, which no release has fixed."""
    from redis import Redis

    python = python_with("faust-streaming==0.15.3", "aiokafka==0.12.0", "redis", version=OLD_PYTHON)
    bench.command = [python, EXAMPLES / "known-bugs/faust_copy.py", "worker"]
    bench.environment["RIG_REDIS_URL"] = redis.url
    bench.feed(EVENTS[:1])
    bench.run_until_it_commits()
    stall = redis.proxy.arm("redis.RPUSH", "hold" if stalled else "latency", seconds=0.001)

    def feed_the_rest():
        # Only now, or the stall might catch a later event's write in place of the first.
        assert stall.wait(90), stall
        bench.feed(EVENTS[2:4])

    bench.feed(EVENTS[1:2])
    bench.run_until_it_commits(feed_the_rest)
    bench.feed(EVENTS[4:])
    bench.run_until_it_commits()
    with Redis.from_url(redis.direct_url) as reader:
        rows = set(reader.lrange(bench.environment["RIG_OUTPUT"], 0, -1))  # Repeats are allowed.
    assert bench.defects("copy", EVENTS, rows) == defects
