"""From a Kafka topic to a verdict, beside a loop of `poll`, `json.loads` and a dict.

Both sides start from a file of the expected rows, and read committed records to the topic's end.
"""

import json
import tempfile
import time
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition

from rig.adapters.kafka.readback import read_topic
from rig.oracle import Feed, compare
from rig.servers import Pool
from rig.servers.recipes.kafka import client_settings

EVENTS = 2_000_000
FEED = Feed(accounts=1000)


def _ours(url, topic, expected):
    return compare(expected, read_topic(url, topic), "id").exact


def _peer(url, topic, expected):
    with expected.open() as lines:
        waiting = {row["id"]: row for row in map(json.loads, lines)}
    consumer = Consumer(
        {
            "bootstrap.servers": url,
            "group.id": topic,
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            # With the default of a second, this loop would mostly sleep.
            "fetch.queue.backoff.ms": 10,
            "fetch.wait.max.ms": 20,
        }
    )
    consumer.assign([TopicPartition(topic, number, 0) for number in range(FEED.partitions)])
    ended, wrong = set(), 0
    while len(ended) < FEED.partitions:
        message = consumer.poll(30)
        if message.error():
            ended.add(message.partition())
        else:
            row = json.loads(message.value())
            wrong += waiting.pop(row["id"], None) != row
    consumer.close()
    return not waiting and not wrong


def run():
    with (
        Pool() as pool,
        pool.server("kafka").namespace() as kafka,
        tempfile.TemporaryDirectory() as folder,
    ):
        topic, expected = kafka.topic("out", FEED.partitions), Path(folder, "expected.jsonl")
        producer = Producer({**client_settings(kafka.direct_url), "enable.idempotence": True})
        with expected.open("wb") as file:
            for event in FEED.events(0, EVENTS):
                producer.produce(topic, event.json(), event.account, FEED.partition(event.account))
                file.write(event.json() + b"\n")
                if event.id % 50_000 == 0:
                    producer.flush(60)
        assert producer.flush(60) == 0

        best = {}
        for judge in (_ours, _peer) * 3:
            start = time.perf_counter()
            assert judge(kafka.direct_url, topic, expected)
            best[judge] = min(best.get(judge, float("inf")), time.perf_counter() - start)
    yield {
        "name": "readback",
        "ratio": best[_peer] / best[_ours],
        "events": EVENTS,
        "seconds": round(best[_ours], 2),
        "peer_seconds": round(best[_peer], 2),
    }
