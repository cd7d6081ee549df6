"""The other side of the `sinks` benchmark. Each yields a function that writes one batch."""

import json
import os
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from subprocess import PIPE, Popen

import msgspec
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
from cassandra.concurrent import execute_concurrent_with_args
from confluent_kafka import Producer
from pymongo import MongoClient, UpdateOne
from redis import Redis

from rig.servers.recipes import cassandra, mysql, s3
from tests.subjects.environments import python_with, requirements

json_lines = msgspec.json.Encoder().encode_lines


def pairs(records):
    return [(record.key, record.value) for record in records]


def columns(records):
    return {"key": [r.key for r in records], "value": [r.value for r in records]}


@contextmanager
def postgres_copy(url, table):
    def write(records):
        with connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for record in records:
                copy.write_row((record.key, record.value))

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE TABLE {table} (key text NOT NULL, value text)")
        yield write


@contextmanager
def postgres_upsert(url, table):
    statement = f"""INSERT INTO {table} SELECT * FROM unnest(%(key)b::text[], %(value)b::text[])
        ON CONFLICT (key) DO UPDATE SET value = excluded.value"""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE TABLE {table} (key text PRIMARY KEY, value text)")
        yield lambda records: connection.execute(statement, columns(records))


@contextmanager
def quix_streams(url, table):
    """It pins drivers that ours conflict with, so it runs apart, and times itself."""

    def write(records):
        print(json.dumps(pairs(records)), file=peer.stdin, flush=True)
        return float(peer.stdout.readline())

    command = [python_with(*requirements("quix")), Path(__file__).with_name("_quix_sink.py")]
    with Popen(command, stdin=PIPE, stdout=PIPE, text=True) as peer:
        address = psycopg.conninfo.conninfo_to_dict(url)
        print(json.dumps({**address, "table_name": table}), file=peer.stdin)
        yield write


@contextmanager
def mysql_insert(url, table, key="LONGBLOB", on_duplicate=""):
    def write(records):
        cursor.executemany(f"INSERT INTO {table} VALUES (%s, %s) {on_duplicate}", pairs(records))
        connection.commit()

    with mysql.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE {table} (`key` {key}, value LONGTEXT)")
        yield write


def mysql_upsert(url, table):
    replace = "ON DUPLICATE KEY UPDATE value = VALUES(value)"
    return mysql_insert(url, table, "VARBINARY(3072) PRIMARY KEY", replace)


@contextmanager
def redis_hset(url, name):
    with Redis.from_url(url) as client:
        yield lambda records: client.hset(name, mapping={r.key: r.value for r in records})


@contextmanager
def mongo_collection(url, name):
    with MongoClient(url, w="majority", journal=True) as client:
        yield client.get_default_database()[name]


@contextmanager
def mongo_insert(url, name):
    with mongo_collection(url, name) as collection:
        yield lambda records: collection.insert_many(
            [{"key": r.key, "value": r.value} for r in records], ordered=False
        )


@contextmanager
def mongo_upsert(url, name):
    with mongo_collection(url, name) as collection:
        yield lambda records: collection.bulk_write(
            [UpdateOne({"_id": r.key}, {"$set": {"latest.value": r.value}}, True) for r in records],
            ordered=False,
        )


@contextmanager
def cassandra_concurrent(url, table):
    session = cassandra.connect(url)
    with session.cluster:
        session.execute(f"CREATE TABLE {table} (key text PRIMARY KEY, value text)")
        insert = session.prepare(f"INSERT INTO {table} (key, value) VALUES (?, ?)")
        yield lambda records: execute_concurrent_with_args(session, insert, pairs(records))


def produce(producer, topic, records):
    for record in records:
        producer.produce(topic, record.value, record.key)


@contextmanager
def kafka_produce(url, topic):
    def write(records):
        produce(producer, topic, records)
        producer.flush()

    producer = Producer({"bootstrap.servers": url})
    yield write


@contextmanager
def kafka_transaction(url, topic):
    def write(records):
        producer.begin_transaction()
        produce(producer, topic, records)
        producer.commit_transaction()

    producer = Producer(
        {"bootstrap.servers": url, "transactional.id": topic, "retry.backoff.ms": 10}
    )
    producer.init_transactions()
    yield write


@contextmanager
def s3_put(url, bucket, prefix, **options):
    keys = (f"{prefix}{number}" for number in count())
    with closing(s3.connect(url, **options)) as client:
        yield lambda records: client.put_object(
            Bucket=bucket, Key=next(keys), Body=json_lines(records)
        )


@contextmanager
def file_write(directory, suffix="jsonl", dump=lambda rows, file: file.write(json_lines(rows))):
    def write(records):
        with (directory / f"{next(numbers)}.{suffix}").open("wb") as file:
            dump(records, file)
            file.flush()
            os.fsync(file)

    numbers = count()
    yield write


def parquet_write(directory):
    return file_write(
        directory, "parquet", lambda records, file: pq.write_table(pa.table(columns(records)), file)
    )
