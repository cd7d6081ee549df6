"""Where the test pipelines write.

`load` returns the saved state or None. `save` writes rows and the new state at once, and fails
unless the saved state is still `old`, which fences a zombie. `write` writes rows alone.
"""

import json
import os
from urllib.parse import urlsplit

OUTPUT = os.environ["RIG_OUTPUT"]


class Sql:
    quote = '"'

    def __init__(self, connection, key):
        self.connection, self.key = connection, key
        self.run("CREATE TABLE IF NOT EXISTS state (one int PRIMARY KEY, body text)")

    def run(self, statement, values=None):
        cursor = self.connection.cursor()
        cursor.execute(statement, values)
        return cursor

    def load(self):
        row = self.run("SELECT body FROM state").fetchone()
        return row and row[0]

    def save(self, rows, old, new):
        self.run("BEGIN")
        self.swap(old, new)
        self.insert(rows)
        self.run("COMMIT")

    def write(self, rows):
        self.run("BEGIN")
        self.insert(rows)
        self.run("COMMIT")

    def swap(self, old, new):
        if old is None:
            self.run("INSERT INTO state VALUES (1, %s)", [new])
        else:
            assert self.run("UPDATE state SET body = %s WHERE body = %s", [new, old]).rowcount

    def name(self, column):
        return self.quote + column.replace(self.quote, 2 * self.quote) + self.quote

    def insert(self, rows):
        for row in rows:
            names, marks = ", ".join(map(self.name, row)), ", ".join(["%s"] * len(row))
            statement = f"INSERT INTO {OUTPUT} ({names}) VALUES ({marks})"
            self.run(statement + (self.upsert(row) if self.key else ""), list(row.values()))


class Postgres(Sql):
    def __init__(self, url, key):
        import psycopg

        super().__init__(psycopg.connect(url, autocommit=True), key)

    def upsert(self, row):
        changes = ", ".join(f"{name} = excluded.{name}" for name in map(self.name, row))
        return f" ON CONFLICT ({', '.join(self.key)}) DO UPDATE SET {changes}"


class Mysql(Sql):
    quote = "`"

    def __init__(self, url, key):
        import pymysql

        parts = urlsplit(url)
        place = {"host": parts.hostname, "port": parts.port, "database": parts.path[1:]}
        who = {"user": parts.username, "password": parts.password or ""}
        super().__init__(pymysql.connect(**place, **who, autocommit=True, ssl_disabled=True), key)

    def upsert(self, row):
        changes = ", ".join(f"{name} = VALUES({name})" for name in map(self.name, row))
        return f" ON DUPLICATE KEY UPDATE {changes}"


class Redis:
    def __init__(self, url, key):
        import redis

        # The driver's own retries would repeat a write whose reply was lost.
        self.client, self.key = redis.from_url(url, retry=None), key

    def load(self):
        state = self.client.get("state")
        return state and state.decode()

    def save(self, rows, old, new):
        with self.client.pipeline() as transaction:
            transaction.watch("state")
            assert transaction.get("state") == (old and old.encode())
            transaction.multi()
            self.insert(rows, transaction)
            transaction.set("state", new).execute()

    def write(self, rows):
        with self.client.pipeline() as transaction:
            self.insert(rows, transaction)
            transaction.execute()

    def insert(self, rows, transaction):
        for row in rows:
            if self.key:
                name = ":".join([OUTPUT, *(str(row[column]) for column in self.key)])
                transaction.hset(name, mapping=row)
            else:
                transaction.xadd(OUTPUT, row)


class Mongo:
    def __init__(self, url, key):
        import pymongo

        client = pymongo.MongoClient(url, w="majority")
        self.collection, self.key = client.get_default_database()[OUTPUT], key

    def write(self, rows):
        from pymongo import InsertOne, ReplaceOne

        def change(row):
            identity = {column: row[column] for column in self.key}
            return ReplaceOne(identity, row, upsert=True) if self.key else InsertOne(row)

        self.collection.bulk_write(list(map(change, rows)))


class S3:
    """Numbered objects, each written only if absent, with the state in its metadata."""

    def __init__(self, url, key):
        import boto3

        self.client, self.bucket = boto3.client("s3"), {"Bucket": os.environ["RIG_S3_BUCKET"]}

    def load(self):
        pages = self.client.get_paginator("list_objects_v2").paginate(**self.bucket, Prefix=OUTPUT)
        keys = [item["Key"] for page in pages for item in page.get("Contents", [])]
        self.count = len(keys)
        if keys:
            return self.client.head_object(**self.bucket, Key=keys[-1])["Metadata"]["state"]
        return None

    def save(self, rows, old, new):
        key, body = f"{OUTPUT}/{self.count:08}.jsonl", "\n".join(map(json.dumps, rows))
        self.client.put_object(
            **self.bucket, Key=key, Body=body, Metadata={"state": new}, IfNoneMatch="*"
        )
        self.count += 1

    def write(self, rows):
        key, body = f"{OUTPUT}/{os.urandom(8).hex()}.jsonl", "\n".join(map(json.dumps, rows))
        self.client.put_object(**self.bucket, Key=key, Body=body)


class Cassandra:
    def __init__(self, url, key):
        from rig.servers.recipes.cassandra import connect

        self.session, self.key = connect(url), key

    def write(self, rows):
        for row in rows:
            names = ", ".join('"' + name.replace('"', '""') + '"' for name in row)
            marks = ", ".join(["%s"] * len(row))
            if not self.key:
                names, marks = f"{names}, row_id", f"{marks}, uuid()"
            self.session.execute(
                f"INSERT INTO {OUTPUT} ({names}) VALUES ({marks})", [*row.values()]
            )


class Kafka:
    def __init__(self, url, key, **settings):
        from confluent_kafka import Producer

        quick = {"retry.backoff.ms": 10, "enable.metrics.push": False, "enable.idempotence": True}
        self.producer, self.key = Producer({"bootstrap.servers": url, **quick, **settings}), key
        self.producer.list_topics(OUTPUT, 30)

    def write(self, rows):
        errors = []
        for row in rows:
            key = json.dumps([row[column] for column in self.key]) if self.key else None
            self.producer.produce(
                OUTPUT, json.dumps(row), key, on_delivery=lambda error, _: errors.append(error)
            )
        self.producer.flush()
        assert not any(errors), errors


def connect(store, key=(), **settings):
    return globals()[store.title()](os.environ[f"RIG_{store.upper()}_URL"], key, **settings)
