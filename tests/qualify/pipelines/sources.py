"""sources.py KIND: copies each kind of input to a Postgres table with no key.

With FLAWED in its environment, each has the mistake that is usual for it.
"""

import json
import os
import select
import struct
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

KIND, FLAWED = sys.argv[1], "FLAWED" in os.environ
INPUT, URL = os.environ["RIG_INPUT"], os.environ["RIG_POSTGRES_URL"]
COLUMNS = ("id", "account", "amount", "ts")
database = psycopg.connect(URL, autocommit=True)
database.execute("CREATE TABLE IF NOT EXISTS done (name text PRIMARY KEY)")


def write(events, connection=database):
    for event in events:
        connection.execute(
            "INSERT INTO output VALUES (%s, %s, %s, %s)", [event[name] for name in COLUMNS]
        )


def claim(name, connection=database):
    statement = "INSERT INTO done VALUES (%s) ON CONFLICT DO NOTHING"
    return connection.execute(statement, [str(name)]).rowcount


def write_once(events, connection=database):
    if events:
        with connection.transaction():
            write([event for event in events if claim(event["id"], connection)], connection)


def newest():
    return database.execute("SELECT coalesce(max(id), -1) FROM output").fetchone()[0]


def as_events(rows):
    return [dict(zip(COLUMNS, row, strict=True)) for row in rows]


def polls():
    while True:
        yield
        time.sleep(0.05)


def postgres_poll():
    """The flaw: a row with a lower id may still be uncommitted."""
    unseen = "id > %s" if FLAWED else "%s < 1e18 AND id NOT IN (SELECT id FROM output)"
    for _ in polls():
        query = f"SELECT id, account, amount, ts FROM {INPUT} WHERE {unseen} ORDER BY id LIMIT 200"
        write_once(as_events(database.execute(query, [newest() if FLAWED else 0])))


def postgres_outbox():
    """The flaw: the rows are gone before they are written."""
    some = f"SELECT id FROM {INPUT} ORDER BY id LIMIT 200 FOR UPDATE SKIP LOCKED"
    take = f"DELETE FROM {INPUT} WHERE id IN ({some}) RETURNING id, account, amount, ts"
    for _ in polls():
        if FLAWED:
            write_once(as_events(database.execute(take)))
        elif database.execute(f"SELECT 1 FROM {INPUT} LIMIT 1").rowcount:
            with database.transaction():
                write(as_events(database.execute(take)))


def postgres_log():
    """Keeps a copy of a changing table. The flaw: it acknowledges before it applies."""
    raw = psycopg.connect(URL, replication="database", autocommit=True).pgconn
    database.execute("CREATE TABLE IF NOT EXISTS applied (lsn bigint)")
    raw.send_query(b"START_REPLICATION SLOT copier LOGICAL 0/0")
    assert raw.get_result().status == psycopg.pq.ExecStatus.COPY_BOTH, raw.error_message

    def acknowledge(lsn):
        raw.put_copy_data(struct.pack("!cQQQQ?", b"r", lsn, lsn, lsn, 0, False))
        raw.flush()

    changes = []
    while True:
        size, message = raw.get_copy_data(1)
        assert size >= 0
        if not size:
            select.select([raw.socket], [], [])
            raw.consume_input()
        elif (message := bytes(message))[:1] == b"w":
            lsn, text = int.from_bytes(message[1:9]), message[25:].decode()
            if text.startswith(f"table public.{INPUT}:"):
                changes.append(text)
            elif text.startswith("COMMIT") and changes:
                if FLAWED:
                    acknowledge(lsn)
                    time.sleep(0.01)
                apply(changes, lsn)
                acknowledge(lsn)
                changes = []


def apply(changes, lsn):
    with database.transaction():
        if not database.execute("UPDATE applied SET lsn = %s WHERE lsn < %s", [lsn, lsn]).rowcount:
            return
        for change in changes:
            pairs = [word.split("]:") for word in change.split() if "]:" in word]
            fields = [(name.partition("[")[0], value.strip("'")) for name, value in pairs]
            database.execute("DELETE FROM output WHERE id = %s", [fields[0][1]])
            if len(fields) > 1:
                write([dict(fields)])


def prepare_log():
    database.execute("SELECT pg_create_logical_replication_slot('copier', 'test_decoding')")
    database.execute("CREATE TABLE applied AS SELECT 0::bigint AS lsn")


def mysql_login():
    parts = urlsplit(os.environ["RIG_MYSQL_URL"])
    place = {"host": parts.hostname, "port": parts.port, "database": parts.path[1:]}
    return {**place, "user": parts.username, "password": parts.password, "ssl_disabled": True}


def mysql_outbox():
    """The flaw: it deletes up to the highest id that it has read, and so rows that it has not."""
    import pymysql

    cursor = pymysql.connect(**mysql_login(), autocommit=True).cursor()
    for _ in polls():
        if cursor.execute(f"SELECT id, account, amount, ts FROM {INPUT} ORDER BY id LIMIT 200"):
            write_once(events := as_events(cursor.fetchall()))
            ids = [event["id"] for event in events]
            which = ("id <= %s", max(ids)) if FLAWED else ("id IN %s", ids)
            cursor.execute(f"DELETE FROM {INPUT} WHERE {which[0]}", which[1:])


def mysql_log():
    """The flaw: it saves its position apart from the rows, and before them."""
    from pymysqlreplication import BinLogStreamReader
    from pymysqlreplication.event import XidEvent
    from pymysqlreplication.row_event import WriteRowsEvent

    database.execute("CREATE TABLE IF NOT EXISTS position (file text, at bigint)")
    saved = database.execute("SELECT * FROM position ORDER BY 1 DESC, 2 DESC LIMIT 1").fetchone()
    where = {"resume_stream": True, "log_file": saved[0], "log_pos": saved[1]} if saved else {}
    kinds = [WriteRowsEvent, XidEvent]
    stream = BinLogStreamReader(
        mysql_login(), os.getpid(), blocking=True, only_events=kinds, enable_logging=False, **where
    )
    events = []
    for found in stream:
        if isinstance(found, WriteRowsEvent):
            events += [row["values"] for row in found.rows if found.table == INPUT]
        elif events:
            save = "INSERT INTO position VALUES (%s, %s)", [stream.log_file, stream.log_pos]
            if FLAWED:
                database.execute(*save)
            write_once(events)
            database.execute(*save)
            events = []


def mongo_stream():
    """The flaw: it opens its stream at the present, and catches up by id."""
    import pymongo

    collection = pymongo.MongoClient(os.environ["RIG_MONGO_URL"]).get_default_database()[INPUT]
    with collection.watch(max_await_time_ms=100) as stream:
        done = [int(name) for (name,) in database.execute("SELECT name FROM done")]
        unseen = {"$gt": newest()} if FLAWED else {"$nin": done}
        write_once(list(collection.find({"id": unseen}).sort("id")))
        for change in stream:
            write_once([change["fullDocument"]])


def redis_group():
    """The flaw: it never looks at the entries that it was given and has not acknowledged."""
    import redis

    client = redis.from_url(os.environ["RIG_REDIS_URL"], retry=None, protocol=2)
    if not client.xinfo_groups(INPUT):
        client.xgroup_create(INPUT, "copiers", 0)
    start = ">" if FLAWED else "0"
    while True:
        found = client.xreadgroup("copiers", "copier", {INPUT: start}, 200, block=200)
        if entries := found and found[0][1]:
            write_once([json.loads(fields[b"value"]) for _, fields in entries])
            client.xack(INPUT, "copiers", *(id for id, _ in entries))
        elif start == "0":
            start = ">"
        elif not FLAWED:
            start = "0"  # A request of a dead process may have taken some meanwhile.


def load_files(names, content):
    """The flaw: it takes only files whose names sort after the last one that it has loaded."""
    done = {name for (name,) in database.execute("SELECT name FROM done")}
    for name in sorted(names):
        if name > max(done, default="") if FLAWED else name not in done:
            events = list(map(json.loads, content(name).splitlines()))
            with database.transaction():
                write(events if claim(name) else [])


def files():
    for _ in polls():
        files_batch()


def files_batch():
    load_files(map(str, Path(INPUT).iterdir()), lambda name: Path(name).read_text())


def s3():
    import boto3

    client, bucket = boto3.client("s3"), {"Bucket": os.environ["RIG_S3_BUCKET"]}
    for _ in polls():
        pages = client.get_paginator("list_objects_v2").paginate(**bucket, Prefix=f"{INPUT}/")
        names = [item["Key"] for page in pages for item in page.get("Contents", [])]
        load_files(names, lambda name: client.get_object(**bucket, Key=name)["Body"].read())


class Receiver(BaseHTTPRequestHandler):
    """The flaw: between its look and its write, a copy that came at the same moment does both."""

    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with psycopg.connect(URL, autocommit=True) as own:
            if not FLAWED:
                write_once([event], own)
            elif not own.execute("SELECT 1 FROM output WHERE id = %s", [event["id"]]).rowcount:
                time.sleep(0.1)
                write([event], own)
        self.send_response(204)
        self.end_headers()


def http():
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["RIG_PORT"])), Receiver).serve_forever()


def enqueue():
    import redis

    redis.from_url(os.environ["RIG_REDIS_URL"]).rpush("tasks", *sys.stdin.read().splitlines())


def task_queue():
    """The flaw: it takes a task off the queue before it has done it."""
    import redis

    client = redis.from_url(os.environ["RIG_REDIS_URL"], retry=None)
    for _ in polls():
        tasks = (client.lpop("tasks", 200) if FLAWED else client.lrange("tasks", 0, 199)) or []
        write_once(list(map(json.loads, tasks)))
        if tasks and not FLAWED:
            with client.pipeline() as removal:
                for task in tasks:
                    removal.lrem("tasks", 1, task)
                removal.execute()


globals()[KIND]()
