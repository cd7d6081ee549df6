"""correct.py DESIGN STORE LOGIC [KEY...]: pipelines that keep their word. A key means upserts."""

import json
import os
import sys

import logic
import stores
from confluent_kafka import Consumer, TopicPartition

INPUT = os.environ["RIG_INPUT"]


def consumer(**settings):
    return Consumer(
        {
            "bootstrap.servers": os.environ["RIG_KAFKA_URL"],
            "group.id": os.environ["RIG_JOB"],
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "enable.metrics.push": False,
            "session.timeout.ms": 3000,
            "heartbeat.interval.ms": 200,
            "fetch.wait.max.ms": 50,
            "retry.backoff.ms": 10,
            **settings,
        }
    )


def subscribed(**settings):
    source = consumer(**settings)
    source.subscribe([INPUT])
    return source


def assigned(offsets):
    source = consumer()
    numbers = source.list_topics(INPUT, 30).topics[INPUT].partitions
    source.assign([TopicPartition(INPUT, n, offsets.get(str(n), 0)) for n in numbers])
    return source


def batches(source):
    while True:
        if messages := [message for message in source.consume(500, 0.1) if not message.error()]:
            yield messages


def rows_of(messages, compute=logic.copy, state=None):
    return [row for message in messages for row in compute(json.loads(message.value()), state)]


def offsets_after(messages):
    return {str(message.partition()): message.offset() + 1 for message in messages}


def atomic(store, compute):
    """Exactly once: offsets and state are saved in the transaction of the rows."""
    old = store.load()
    offsets, state = json.loads(old or "[{}, {}]")
    for messages in batches(assigned(offsets)):
        rows = rows_of(messages, compute, state)
        offsets |= offsets_after(messages)
        store.save(rows, old, new := json.dumps([offsets, state]))
        old = new


def acknowledged(store, compute):
    """At least once, or with upserts effectively once: offsets are committed after the rows."""
    source = subscribed()
    for messages in batches(source):
        store.write(rows_of(messages, compute))
        source.commit(asynchronous=False)


def transactional():
    name = f"{os.environ['RIG_JOB']}-{os.environ['RIG_INSTANCE']}"
    store = stores.connect("kafka", **{"transactional.id": name, "transaction.timeout.ms": 10_000})
    store.producer.init_transactions()
    return store


def transactions(store, compute):
    """Exactly once, from Kafka to Kafka."""
    transact(store, subscribed(), compute)


def transact(store, source, compute):
    producer = store.producer
    for messages in batches(source):
        producer.begin_transaction()
        store.write(rows_of(messages, compute))
        offsets = [TopicPartition(INPUT, int(n), at) for n, at in offsets_after(messages).items()]
        producer.send_offsets_to_transaction(offsets, source.consumer_group_metadata())
        producer.commit_transaction()


if __name__ == "__main__":
    design, name, function, *key = sys.argv[1:]
    output = transactional() if design == "transactions" else stores.connect(name, key)
    globals()[design](output, getattr(logic, function.replace("-", "_")))
