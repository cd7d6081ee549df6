"""odd.py HABIT: right pipelines that are easily taken for wrong ones."""

import json
import socket
import sys
import time
from pathlib import Path

import logic
import stores
from correct import assigned, atomic, batches, offsets_after, rows_of, subscribed


def fills_its_batches():
    """It writes at 40 rows, or when the oldest has waited three seconds."""
    store = stores.connect("redis")
    old, waiting, due = store.load(), [], 0
    offsets = json.loads(old or "{}")
    source = assigned(offsets)
    while True:
        if (message := source.poll(0.05)) and not message.error():
            due = due if waiting else time.monotonic() + 3
            waiting.append(message)
        if len(waiting) == 40 or (waiting and time.monotonic() > due):
            offsets |= offsets_after(waiting)
            store.save(rows_of(waiting), old, new := json.dumps(offsets))
            old, waiting = new, []


def writes_long_transactions():
    """Nothing shows for seconds, although it is at work."""
    store = stores.connect("postgres")
    run = store.run
    store.run = lambda *arguments: (time.sleep(0.03), run(*arguments))[1]
    old = store.load()
    offsets = json.loads(old or "{}")
    source = assigned(offsets)
    while True:
        if messages := [m for m in source.consume(500, 0.3) if not m.error()]:
            offsets |= offsets_after(messages)
            store.save(rows_of(messages), old, new := json.dumps(offsets))
            old = new


def fails_every_other_start():
    """Like a client that exits while the broker still settles its predecessor's transaction."""
    store = stores.connect("redis")
    if store.client.incr("starts") % 2 == 0:
        sys.exit("Not yet.")
    atomic(store, logic.copy)


def sets_rows_aside():
    """It leaves a refused batch for after a restart, and commits no offset until then."""
    import redis

    store, source, is_whole = stores.connect("redis", ["id"]), subscribed(), True
    for messages in batches(source):
        try:
            store.write(rows_of(messages))
        except redis.ResponseError:
            is_whole = False
        if is_whole:
            source.commit(asynchronous=False)


def slow():
    """It takes a tenth of a second for each event."""

    def compute(event, state):
        time.sleep(0.1)
        yield event

    atomic(stores.connect("redis"), compute)


def keeps_no_position():
    store = stores.connect("redis", ["id"])
    for messages in batches(assigned({})):
        store.write(rows_of(messages))


def listens_on_a_port():
    with socket.create_server(("127.0.0.1", int(sys.argv[2]))):
        atomic(stores.connect("redis"), logic.copy)


def shares_a_file():
    """Its batches pass through a file with a fixed name, which is open only for a moment."""
    store, spool = stores.connect("redis"), Path(sys.argv[2])
    save = store.save

    def save_from_the_file(rows, old, new):
        spool.write_text(json.dumps(rows))
        time.sleep(0.05)
        save(json.loads(spool.read_text()), old, new)

    store.save = save_from_the_file
    atomic(store, logic.copy)


def keeps_its_offsets_in_a_fixed_file():
    store, file = stores.connect("redis", ["id"]), Path(sys.argv[2])
    offsets = json.loads(file.read_text()) if file.exists() else {}
    for messages in batches(assigned(offsets)):
        store.write(rows_of(messages))
        offsets |= offsets_after(messages)
        file.with_suffix(".new").write_text(json.dumps(offsets))
        file.with_suffix(".new").replace(file)


def reads_another_topic():
    source = subscribed()
    source.subscribe(["orders"])
    list(batches(source))


def writes_another_key():
    stores.OUTPUT = "orders"
    atomic(stores.connect("redis"), logic.copy)


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")]()
