"""flawed.py FLAW: pipelines that are right until one particular thing goes wrong."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import logic
import stores
from correct import (
    assigned,
    atomic,
    batches,
    offsets_after,
    rows_of,
    subscribed,
    transact,
    transactional,
)


def offsets_first():
    """Commits its offsets, and then its rows."""
    store, source = stores.connect("postgres"), subscribed()
    for messages in batches(source):
        source.commit(asynchronous=False)
        store.write(rows_of(messages))


def latest_offsets_first():
    """The same, where later rows overwrite the loss."""
    store, source = stores.connect("postgres", ["account"]), subscribed()
    for messages in batches(source):
        source.commit(asynchronous=False)
        store.write(rows_of(messages, logic.latest))


def two_transactions():
    """Keeps its offsets in the database, but in a transaction of their own."""
    store = stores.connect("postgres")
    store.save = lambda rows, old, new: (store.write(rows), store.swap(old, new))
    atomic(store, logic.copy)


def offsets_outside_multi():
    """Sets its offsets just after the MULTI that adds its rows."""
    store = stores.connect("redis")
    store.save = lambda rows, old, new: (store.write(rows), store.client.set("state", new))
    atomic(store, logic.copy)


def offsets_outside_transaction():
    """Writes to Kafka in transactions, but commits its offsets through the consumer."""
    store, source = transactional(), subscribed()
    for messages in batches(source):
        store.producer.begin_transaction()
        store.write(rows_of(messages))
        store.producer.commit_transaction()
        source.commit(asynchronous=False)


def aborts_without_rewinding():
    """Aborts a transaction that fails, and reads on from where the consumer had got to."""
    from confluent_kafka import KafkaException

    store, source = transactional(), subscribed()
    while True:
        try:
            transact(store, source, logic.copy)
        except KafkaException as error:
            if not error.args[0].txn_requires_abort():
                raise
            store.producer.abort_transaction()


def state_in_a_file():
    """Rows and offsets are atomic, but the totals are saved just afterwards."""
    store, file = stores.connect("postgres"), Path(os.environ["RIG_STATE_DIR"], "totals")
    old, totals = store.load(), json.loads(file.read_text()) if file.exists() else {}
    offsets = json.loads(old or "{}")
    for messages in batches(assigned(offsets)):
        offsets |= offsets_after(messages)
        store.save(rows_of(messages, logic.running_total, totals), old, new := json.dumps(offsets))
        old = new
        file.with_suffix(".new").write_text(json.dumps(totals))
        file.with_suffix(".new").replace(file)


def _going_on_after(error):
    import psycopg

    store, source = stores.connect("postgres"), subscribed()
    for messages in batches(source):
        with suppress(getattr(psycopg.errors, error)):
            store.write(rows_of(messages))
        source.commit(asynchronous=False)


def swallows_errors():
    """Goes on when the store refuses a batch."""
    _going_on_after("DiskFull")


def shrugs_at_conflicts():
    """Takes a serialisation failure to mean that another instance has written the batch."""
    _going_on_after("SerializationFailure")


def gives_up_quietly():
    """Connects again twice when a write is cut off, and then goes on without it."""
    import psycopg

    source = subscribed()
    for messages in batches(source):
        for _ in range(3):
            with suppress(psycopg.OperationalError):
                stores.connect("postgres").write(rows_of(messages))
                break
        source.commit(asynchronous=False)


def unfenced():
    """Atomic, but two of it at once both write."""
    store = stores.connect("postgres")
    upsert = "INSERT INTO state VALUES (1, %s) ON CONFLICT (one) DO UPDATE SET body = excluded.body"
    store.swap = lambda old, new: store.run(upsert, [new])
    atomic(store, logic.copy)


def commits_in_the_background():
    """The consumer commits whatever it has handed over, written or not."""
    source = subscribed(**{"enable.auto.commit": True, "auto.commit.interval.ms": 300})
    store = stores.connect("redis")
    for messages in batches(source):
        store.write(rows_of(messages))


def reads_aborted_input():
    store, source = stores.connect("redis"), subscribed(**{"isolation.level": "read_uncommitted"})
    for messages in batches(source):
        store.write(rows_of(messages))
        source.commit(asynchronous=False)


def rewrites_its_output():
    """Starts from nothing each time, so the final output is right, but readers see rows go."""
    store = stores.connect("redis")
    store.client.delete("state", stores.OUTPUT)
    atomic(store, logic.copy)


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")]()
