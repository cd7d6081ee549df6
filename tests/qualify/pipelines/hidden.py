"""hidden.py FLAW: pipelines whose flaw is in a rare, late, busy or lookalike request."""

import json
import os
import signal
import sys
import threading
import time
import zlib
from contextlib import suppress
from pathlib import Path

import logic
import stores
from correct import INPUT, assigned, atomic, batches, consumer, offsets_after, rows_of, subscribed


def behind_a_heartbeat():
    """Rows and offsets are two transactions, and another thread commits twenty times a second."""
    store = stores.connect("mysql")

    def beat():
        own = stores.connect("mysql")
        own.run("CREATE TABLE IF NOT EXISTS alive (one int PRIMARY KEY, beats int)")
        while True:
            own.run("BEGIN")
            own.run("INSERT INTO alive VALUES (1, 0) ON DUPLICATE KEY UPDATE beats = beats + 1")
            own.run("COMMIT")
            time.sleep(0.05)

    threading.Thread(target=beat, daemon=True).start()
    store.save = lambda rows, old, new: (store.write(rows), store.swap(old, new))
    atomic(store, logic.copy)


def third_of_a_kind():
    """Three writes go to one hash, and only a crash between the last two does harm."""
    store = stores.connect("redis", ["id"])
    saved = {name.decode(): json.loads(v) for name, v in store.client.hgetall("saved").items()}
    totals, offsets = saved.get("totals", {}), saved.get("offsets", {})
    for messages in batches(assigned(offsets)):
        store.write(rows_of(messages, logic.running_total, totals))
        offsets |= offsets_after(messages)
        for name, value in (("time", time.time()), ("totals", totals), ("offsets", offsets)):
            store.client.hset("saved", name, json.dumps(value))


def inside_selects():
    """Its two writes are both a SELECT, of a function."""
    store = stores.connect("postgres")
    store.run(
        "CREATE OR REPLACE FUNCTION put(rows json) RETURNS void LANGUAGE sql AS "
        "'INSERT INTO output SELECT * FROM json_populate_recordset(NULL::output, rows)';"
        "CREATE OR REPLACE FUNCTION keep(new text) RETURNS void LANGUAGE sql AS "
        "'INSERT INTO state VALUES (1, new) ON CONFLICT (one) DO UPDATE SET body = new'"
    )

    def save(rows, old, new):
        store.run("SELECT put(%s)", [json.dumps(rows)])
        store.run("SELECT keep(%s)", [new])

    store.save = save
    atomic(store, logic.copy)


def careless_recovery():
    """It moves rows from an outbox in one transaction, except when it starts."""
    store = stores.connect("redis")
    client, save = store.client, store.save
    for row in map(json.loads, client.lrange("outbox", 0, -1)):
        client.xadd(stores.OUTPUT, row)
    client.delete("outbox")

    def stage(rows, transaction):
        transaction.rpush("outbox", *map(json.dumps, rows))

    def save_and_publish(rows, old, new):
        save(rows, old, new)
        with client.pipeline() as transaction:
            for row in rows:
                transaction.xadd(stores.OUTPUT, row)
            transaction.delete("outbox").execute()

    store.insert, store.save = stage, save_and_publish
    atomic(store, logic.copy)


def short_memory():
    """It skips the last 600 ids that it wrote, and a backlog makes its batches larger than that."""
    client, source = stores.connect("redis").client, subscribed()
    while True:
        rows = rows_of([message for message in source.consume(5000, 0.2) if not message.error()])
        recent = set(map(int, client.lrange("recent", -600, -1)))
        if new := [row for row in rows if row["id"] not in recent]:
            with client.pipeline() as transaction:
                for row in new:
                    transaction.xadd(stores.OUTPUT, row)
                transaction.rpush("recent", *(row["id"] for row in new)).execute()
        if rows:
            source.commit(asynchronous=False)


def slow_checkpoint():
    """Every few seconds it saves its totals, and then its offsets."""
    store, source = stores.connect("redis", ["id"]), subscribed()
    totals, due = json.loads(store.load() or "{}"), time.monotonic() + float(sys.argv[2])
    for messages in batches(source):
        store.write(rows_of(messages, logic.running_total, totals))
        if time.monotonic() > due:
            store.client.set("state", json.dumps(totals))
            source.commit(asynchronous=False)
            due = time.monotonic() + float(sys.argv[2])


def two_renames():
    """Its totals and its offsets are each replaced atomically, but not together."""
    store, folder = stores.connect("redis", ["id"]), Path(os.environ["RIG_STATE_DIR"])
    files = folder / "totals", folder / "offsets"
    totals, offsets = (json.loads(file.read_text()) if file.exists() else {} for file in files)
    for messages in batches(assigned(offsets)):
        store.write(rows_of(messages, logic.running_total, totals))
        offsets |= offsets_after(messages)
        for file, value in zip(files, (totals, offsets), strict=True):
            file.with_suffix(".new").write_text(json.dumps(value))
            file.with_suffix(".new").replace(file)


def retries_from_memory():
    """It writes a refused batch again two seconds later, and commits its offsets meanwhile."""
    import redis

    store, source = stores.connect("redis"), subscribed()
    for messages in batches(source):
        try:
            store.write(rows := rows_of(messages))
        except redis.ResponseError:
            threading.Timer(2, store.write, [rows]).start()
        source.commit(asynchronous=False)


def runs_out_of_retries():
    """After five conflicts in a row, it goes on as if the batch had been written."""
    import psycopg

    store, source = stores.connect("postgres"), subscribed()
    for messages in batches(source):
        for _ in range(5):
            try:
                store.write(rows_of(messages))
                break
            except psycopg.errors.SerializationFailure:
                store.run("ROLLBACK")
                time.sleep(0.3)
        source.commit(asynchronous=False)


def retries_one_statement():
    """A conflict has undone the whole transaction, but it sends only the last statement again."""
    import psycopg

    store, source = stores.connect("postgres"), subscribed()
    for messages in batches(source):
        store.run("BEGIN")
        for row in rows_of(messages):
            try:
                store.insert([row])
            except psycopg.errors.SerializationFailure:
                store.run("ROLLBACK; BEGIN")
                store.insert([row])
        store.run("COMMIT")
        source.commit(asynchronous=False)


def commits_before_its_retry():
    """It holds its offsets back while a refused batch waits, and lets go of them too soon."""
    import redis

    store, source, parked, due = stores.connect("redis"), subscribed(), [], 0
    for messages in batches(source):
        try:
            store.write(rows := rows_of(messages))
        except redis.ResponseError:
            parked, due = parked + rows, time.monotonic() + 2
        if time.monotonic() > due:
            source.commit(asynchronous=False)
            if parked:
                store.write(parked)
                parked = []


def commits_after_each_chunk():
    """It writes a large batch in chunks, and commits the whole batch's offsets after the first."""
    store, source = stores.connect("redis"), subscribed()
    while True:
        rows = rows_of([message for message in source.consume(5000, 0.5) if not message.error()])
        for start in range(0, len(rows), 600):
            store.write(rows[start : start + 600])
            source.commit(asynchronous=False)


def takes_a_timeout_for_success():
    store, source = stores.connect("redis"), subscribed()
    for messages in batches(source):
        writer = threading.Thread(target=store.write, args=[rows_of(messages)], daemon=True)
        writer.start()
        writer.join(3)
        source.commit(asynchronous=False)


def ignores_a_failed_last_write():
    """At SIGTERM it writes what it has gathered, and commits even if that has failed."""
    import redis

    store, source, stop, gathered = stores.connect("redis"), subscribed(), threading.Event(), []
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    while not stop.is_set():
        if len(gathered) > 30:
            store.write(rows_of(gathered))
            source.commit(asynchronous=False)
            gathered = []
        gathered += [message for message in source.consume(500, 0.1) if not message.error()]
    with suppress(redis.ResponseError):
        store.write(rows_of(gathered))
    source.commit(asynchronous=False)


def commits_on_its_way_out():
    """SIGTERM interrupts a write, and it then commits all that it has been handed."""
    store, source = stores.connect("postgres"), subscribed()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        for messages in batches(source):
            store.write(rows_of(messages))
            source.commit(asynchronous=False)
    except SystemExit:
        source.commit(asynchronous=False)


def saves_amid_a_batch():
    """Its handler saves totals that already hold a batch whose offsets have yet to move."""
    store = stores.connect("postgres")
    saved = [store.load()]
    offsets, totals = json.loads(saved[0] or "[{}, {}]")[:2]

    def save(rows):
        store.save(rows, saved[0], new := json.dumps([offsets, totals, time.time()]))
        saved[0] = new

    signal.signal(signal.SIGTERM, lambda *_: (save([]), os._exit(0)))
    for messages in batches(assigned(offsets)):
        rows = rows_of(messages, logic.running_total, totals)
        time.sleep(0.03)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        offsets |= offsets_after(messages)
        save(rows)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])


def saves_before_it_has_caught_up():
    """At SIGTERM it pairs its totals with the offsets of its output, which may be ahead of them."""
    store, stop = stores.connect("redis", ["id"]), threading.Event()
    offsets, totals = json.loads(store.load() or "[{}, {}]")
    written = json.loads(store.client.get("written") or "{}")
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    source = assigned(offsets)
    while not stop.is_set():
        if messages := [message for message in source.consume(5000, 0.1) if not message.error()]:
            written |= offsets_after(messages)
            with store.client.pipeline() as transaction:
                store.insert(rows_of(messages, logic.running_total, totals), transaction)
                transaction.set("written", json.dumps(written)).execute()
    store.client.set("state", json.dumps([written, totals]))


def suspects_poison():
    """When three starts in a row have made no progress, it skips a message."""
    store = stores.connect("redis")
    save = store.save
    suspects = [store.client.incr(f"starts:{zlib.crc32((store.load() or '').encode())}") > 3]

    def save_unless_poison(rows, old, new):
        save(rows[1:] if suspects and suspects.pop() else rows, old, new)

    store.save = save_unless_poison
    atomic(store, logic.copy)


def forgets_idle_partitions():
    """It drops the offset of a partition that has been silent for ten seconds."""
    store, heard = stores.connect("redis"), {}
    offsets = json.loads((old := store.load()) or "{}")
    for messages in batches(assigned(offsets)):
        offsets |= offsets_after(messages)
        heard |= dict.fromkeys(offsets_after(messages), now := time.monotonic())
        kept = {name: at for name, at in offsets.items() if now - heard.get(name, now) < 10}
        store.save(rows_of(messages), old, new := json.dumps(kept))
        old = new


def stale_after_a_rebalance():
    """It keeps the totals of a partition that it once had, while another instance adds to them."""
    store, totals = stores.connect("redis", ["id"]), {}
    source = consumer(**{"group.instance.id": os.environ["RIG_INSTANCE"]})
    source.subscribe([INPUT])
    for messages in batches(source):
        for event in (json.loads(message.value()) for message in messages):
            last = json.loads(store.client.hget("last", event["account"]) or "[-1, 0]")
            totals.setdefault(event["account"], last[1])
            if event["id"] > last[0]:
                [row] = logic.running_total(event, totals)
                with store.client.pipeline() as transaction:
                    store.insert([row], transaction)
                    last = json.dumps([row["id"], row["total"]])
                    transaction.hset("last", row["account"], last).execute()
        source.commit(asynchronous=False)


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")]()
