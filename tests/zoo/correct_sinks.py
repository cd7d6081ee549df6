"""Correct sinks, of designs unlike the built-in ones. The broken sinks each change one thing."""

import asyncio
import hashlib
import json
import os
import sqlite3
import threading
import time
import uuid
from contextlib import closing, suppress
from functools import partial

import psycopg
import pymysql
from pymysql.constants import ER

from rig import Capabilities, CommittingSink, Guarantee, Record, Sink
from rig.contracts import AtLeastOnceContract, SinkContract, SinkSubject, UpsertContract
from rig.servers.recipes import mysql


def columns(records):
    return [record.key for record in records], [record.value for record in records]


def query(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


class Buffering:
    def write(self, records):
        self.buffer += records

    def take(self):
        records, self.buffer = self.buffer, []
        return records


class OnPostgres(Buffering):
    schema = "CREATE TABLE output (key text, value text)"
    residue = "SELECT WHERE false"

    def __init__(self, url):
        self.url, self.buffer = url, []

    @classmethod
    def subject(cls, request):
        postgres = request.getfixturevalue("postgres")
        ask = partial(query, postgres.direct_url)
        ask(cls.schema)
        return SinkSubject(
            partial(cls, postgres.url),
            partial(ask, "SELECT key, value FROM output"),
            leftovers=partial(ask, cls.residue),
        )

    def open(self, context):
        self.context = context
        self.db = psycopg.connect(self.url, autocommit=True, prepare_threshold=None)

    def insert(self, records):
        statement = "INSERT INTO output SELECT * FROM unnest(%s::text[], %s::text[])"
        self.db.execute(statement, columns(records))


class StagingTableSink(OnPostgres, CommittingSink):
    """Stages rows in a second table, and moves them in one statement."""

    contract, claim = SinkContract, Capabilities("staging-table", Guarantee.EXACTLY_ONCE)
    schema = f"{OnPostgres.schema}; CREATE TABLE staging (owner text, stage text, LIKE output)"
    residue = "SELECT DISTINCT stage FROM staging"

    def owner(self):
        return json.dumps([self.context.job, self.context.subtask])

    def open(self, context):
        super().open(context)
        self.discard_orphans()

    def discard_orphans(self):
        statement = "DELETE FROM staging WHERE owner = %s AND stage <> ALL(%s)"
        self.db.execute(statement, [self.owner(), list(self.context.pending)])

    def name(self, checkpoint):
        return uuid.uuid4().hex

    def prepare(self, checkpoint):
        if not self.buffer:
            return None
        self.stage(name := self.name(checkpoint), self.take())
        return name

    def stage(self, name, records):
        statement = "INSERT INTO staging SELECT %s, %s, * FROM unnest(%s::text[], %s::text[])"
        self.db.execute(statement, [self.owner(), name, *columns(records)])

    def commit(self, handle):
        self.db.execute(
            """WITH moved AS (DELETE FROM staging WHERE stage = %s RETURNING key, value)
            INSERT INTO output SELECT * FROM moved""",
            [handle],
        )

    def abort(self, handle):
        self.db.execute("DELETE FROM staging WHERE stage = %s", [handle])


class LedgerSink(OnPostgres, CommittingSink):
    """Keeps the records in the handle, and notes each commit in the same transaction."""

    contract, claim = SinkContract, Capabilities("ledger", Guarantee.EXACTLY_ONCE)
    schema = f"{OnPostgres.schema}; CREATE TABLE ledger (id text PRIMARY KEY)"

    def identify(self, checkpoint, records):
        return uuid.uuid4().hex

    def prepare(self, checkpoint):
        records = self.take()
        rows = [[record.key, record.value] for record in records]
        return {"id": self.identify(checkpoint, records), "rows": rows} if rows else None

    def is_new(self, handle):
        statement = "INSERT INTO ledger VALUES (%s) ON CONFLICT DO NOTHING"
        return self.db.execute(statement, [handle["id"]]).rowcount

    def publish(self, handle):
        self.insert([Record(*row) for row in handle["rows"]])

    def commit(self, handle):
        with self.db.transaction():
            if self.is_new(handle):
                self.publish(handle)

    def abort(self, handle):
        pass


class HeartbeatSink(LedgerSink):
    """A thread keeps noting, on a connection of its own, that the instance is alive."""

    claim = Capabilities("heartbeat", Guarantee.EXACTLY_ONCE)
    schema = f"{LedgerSink.schema}; CREATE TABLE heartbeats (at timestamptz)"

    def open(self, context):
        super().open(context)
        threading.Thread(target=self.beat, daemon=True).start()

    def beat(self):
        with suppress(psycopg.Error), psycopg.connect(self.url, autocommit=True) as db:
            while True:
                db.execute("INSERT INTO heartbeats VALUES (now())")
                time.sleep(0.002)


class RenameSink(Buffering, CommittingSink):
    """Writes a file for each checkpoint, and renames it into the output directory."""

    contract, claim = SinkContract, Capabilities("rename", Guarantee.EXACTLY_ONCE)

    def __init__(self, root):
        self.staging, self.output, self.buffer = root / "staging", root / "output", []

    @classmethod
    def subject(cls, request):
        layout = cls(root := request.getfixturevalue("tmp_path"))
        layout.staging.mkdir()
        layout.output.mkdir()

        def read():
            texts = (path.read_text() for path in layout.output.iterdir())
            return [json.loads(line) for text in texts for line in text.split("\n") if line]

        return SinkSubject(partial(cls, root), read, leftovers=layout.staging.iterdir)

    def prefix(self):
        owner = json.dumps([self.context.job, self.context.subtask])
        return hashlib.sha256(owner.encode()).hexdigest()[:16]

    def open(self, context):
        self.context = context
        for path in self.staging.iterdir():
            if path.name.startswith(self.prefix()) and path.name not in context.pending:
                path.unlink()

    def name(self, checkpoint):
        return f"{self.prefix()}-{uuid.uuid4().hex}"

    def encode(self, records):
        return "".join(json.dumps([record.key, record.value]) + "\n" for record in records)

    def prepare(self, checkpoint):
        if not self.buffer:
            return None
        (self.staging / (name := self.name(checkpoint))).write_text(self.encode(self.take()))
        return name

    def commit(self, handle):
        with suppress(FileNotFoundError):
            (self.staging / handle).rename(self.output / handle)

    def abort(self, handle):
        (self.staging / handle).unlink(missing_ok=True)


class AppendSink(OnPostgres, Sink):
    """Inserts its buffer at each flush."""

    contract, claim = AtLeastOnceContract, Capabilities("append", Guarantee.AT_LEAST_ONCE)

    def flush(self):
        self.insert(self.take())


class LazySink(AppendSink):
    """Makes no request until it has something to insert."""

    claim = Capabilities("lazy", Guarantee.AT_LEAST_ONCE)

    def open(self, context):
        pass

    def flush(self):
        if self.buffer:
            with psycopg.connect(self.url) as self.db:
                super().flush()


class RetryingSink(Buffering, Sink):
    """Inserts into MySQL, and runs the whole transaction again after a deadlock."""

    contract, claim = AtLeastOnceContract, Capabilities("retrying", Guarantee.AT_LEAST_ONCE)

    def __init__(self, url):
        self.url, self.buffer = url, []

    @classmethod
    def subject(cls, request):
        namespace = request.getfixturevalue("mysql")

        def run(statement):
            with mysql.connect(namespace.direct_url) as db, db.cursor() as cursor:
                cursor.execute(statement)
                return cursor.fetchall()

        run("CREATE TABLE output (k LONGTEXT, v LONGTEXT)")
        return SinkSubject(partial(cls, namespace.url), partial(run, "SELECT * FROM output"))

    def open(self, context):
        self.db = mysql.connect(self.url, autocommit=False)

    def retried(self, work, *arguments):
        try:
            work(*arguments)
        except pymysql.OperationalError as error:
            if error.args[0] != ER.LOCK_DEADLOCK:
                raise
            work(*arguments)

    def insert(self, records):
        rows = [(record.key, record.value) for record in records]
        self.db.cursor().executemany("INSERT INTO output VALUES (%s, %s)", rows)

    def transact(self, records):
        self.insert(records)
        self.db.commit()

    def flush(self):
        self.retried(self.transact, self.take())


class EagerSink(Sink):
    """Has no buffer: each write is a transaction of SQLite's."""

    contract, claim = AtLeastOnceContract, Capabilities("eager", Guarantee.AT_LEAST_ONCE)

    def __init__(self, path):
        self.path = path

    @classmethod
    def subject(cls, request):
        path = request.getfixturevalue("tmp_path") / "output.db"

        def run(statement):
            with closing(sqlite3.connect(path)) as db:
                return db.execute(statement).fetchall()

        run("CREATE TABLE output (key text, value text)")
        return SinkSubject(partial(cls, path), partial(run, "SELECT * FROM output"))

    def open(self, context):
        self.db = sqlite3.connect(self.path)
        self.db.execute("PRAGMA synchronous = OFF")

    def write(self, records):
        with self.db:
            self.db.executemany("INSERT INTO output VALUES (?, ?)", zip(*columns(records)))  # noqa: B905

    def flush(self):
        pass


class LogSink(Buffering, Sink):
    """Appends to a file. A record starts with its line break, so a torn one spoils no other."""

    contract, claim = AtLeastOnceContract, Capabilities("log", Guarantee.AT_LEAST_ONCE)

    def __init__(self, path):
        self.path, self.buffer = path, []

    @classmethod
    def subject(cls, request):
        (path := request.getfixturevalue("tmp_path") / "output.log").touch()

        def read():
            for line in path.read_bytes().split(b"\n"):
                with suppress(ValueError):
                    yield json.loads(line)

        return SinkSubject(partial(cls, path), read)

    def open(self, context):
        self.descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND)

    def append(self, data):
        while data:
            data = data[os.write(self.descriptor, data) :]

    def encode(self, records):
        return "".join(f"\n{json.dumps([record.key, record.value])}" for record in records)

    def flush(self):
        self.append(self.encode(self.take()).encode())


class AsyncLogSink(LogSink):
    """Hands its records to a background task, for which a flush waits."""

    claim = Capabilities("async-log", Guarantee.AT_LEAST_ONCE)

    async def open(self, context):
        super().open(context)
        self.last = asyncio.create_task(asyncio.sleep(0))

    def write(self, records):
        self.last = asyncio.create_task(self.send(records, self.last))

    async def send(self, records, previous):
        await previous
        self.append(self.encode(records).encode())

    async def flush(self):
        await self.last


def upsert_claim(**extra):
    fields = {"idempotency_key": "key", "deletes": True, **extra}
    return Capabilities("plain-upsert", Guarantee.EFFECTIVELY_ONCE, **fields)


class PlainUpsertSink(OnPostgres, Sink):
    """Writes each key's last change, with no versions."""

    contract, claim = UpsertContract, upsert_claim()
    schema = "CREATE TABLE output (key text PRIMARY KEY, value text)"
    on_conflict = "ON CONFLICT (key) DO UPDATE SET value = excluded.value"

    def collapse(self, records):
        return {record.key: record for record in records}.values()

    def flush(self):
        changes = self.collapse(self.take())
        self.delete([record for record in changes if record.value is None])
        self.upsert([record for record in changes if record.value is not None])

    def delete(self, records):
        if records:
            self.db.execute("DELETE FROM output WHERE key = ANY(%s)", columns(records)[:1])

    def upsert(self, records):
        insert = "INSERT INTO output SELECT * FROM unnest(%s::text[], %s::text[])"
        self.db.execute(f"{insert} {self.on_conflict}", columns(records))
