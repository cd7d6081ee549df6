"""shop.py PART: a service with names of its own, and nothing of the rig's in its code.

`api` takes orders and refunds off two topics, and queues them in Redis. `worker` writes them to
Postgres. `both` does without the queue. FLAW in the environment names a mistake for it to make.
"""

import json
import os
import sys
import time
import zlib
from pathlib import Path

FLAW = os.environ.get("FLAW")
SCHEMA = """CREATE SCHEMA sales;
CREATE TABLE sales.orders (order_id text, customer text, loaded_at timestamptz DEFAULT now());
CREATE TABLE sales.items (id serial, order_id text, sku text);
CREATE TABLE rejects (body text);
CREATE TABLE seen (topic text, part int, at bigint, PRIMARY KEY (topic, part, at));
CREATE TABLE epochs AS SELECT 1 AS id, 0 AS epoch"""


class Deflate:
    """Stands for Avro or Protobuf."""

    def encode(self, row):
        return zlib.compress(json.dumps(row).encode())

    def decode(self, message):
        return json.loads(zlib.decompress(message))


def config():
    return json.loads(Path(sys.argv[2]).read_text())


def connect():
    import psycopg

    return psycopg.connect(config()["database"], autocommit=True)


def batches():
    from confluent_kafka import Consumer

    settings = {"group.id": "shop", "auto.offset.reset": "earliest", "enable.auto.commit": False}
    consumer = Consumer({"bootstrap.servers": os.environ["BROKERS"], **settings})
    consumer.subscribe(os.environ.get("TOPICS", "orders.v1 refunds.v1").split())
    while True:
        if messages := [message for message in consumer.consume(200, 0.1) if not message.error()]:
            yield [[m.topic(), m.partition(), m.offset(), m.value().hex()] for m in messages]
            consumer.commit(asynchronous=False)


def store(database, tasks):
    with database.transaction():
        for *place, body in tasks:
            claim = "INSERT INTO seen VALUES (%s, %s, %s) ON CONFLICT DO NOTHING"
            is_new = database.execute(claim, place).rowcount
            try:
                order = Deflate().decode(bytes.fromhex(body))
            except zlib.error:
                if is_new:
                    database.execute(
                        "INSERT INTO rejects VALUES (%s)", [bytes.fromhex(body).decode()]
                    )
                continue
            if is_new:
                database.execute(
                    "INSERT INTO sales.orders VALUES (%(order_id)s, %(customer)s)", order
                )
            for sku in order["skus"] if is_new or FLAW == "items" else ():
                insert = "INSERT INTO sales.items (order_id, sku) VALUES (%s, %s)"
                database.execute(insert, [order["order_id"], sku])


def migrate():
    connect().execute(SCHEMA)


def both():
    database = connect()
    database.execute("UPDATE epochs SET epoch = epoch + 1")
    for tasks in batches():
        try:
            store(database, tasks)
        except Exception as error:
            if FLAW != "hangs":
                raise
            print("unrecoverable:", error, flush=True)
            Path(sys.argv[2]).with_name("ill").write_text(str(os.getpid()))
            time.sleep(3600)


def probe():
    ill = Path(sys.argv[2], "ill")
    sys.exit(ill.exists() and Path("/proc", ill.read_text()).exists())


def queue():
    import redis

    return redis.from_url(config()["queue"], retry=None)


def api():
    client = queue()
    for tasks in batches():
        client.rpush("tasks", *map(json.dumps, tasks))


def worker():
    client, database = queue(), connect()
    while True:
        if FLAW == "pops":
            store(database, map(json.loads, client.lpop("tasks", 200) or []))
        elif tasks := client.lrange("tasks", 0, 199):
            store(database, map(json.loads, tasks))
            with client.pipeline() as removal:
                for task in tasks:
                    removal.lrem("tasks", 1, task)
                removal.execute()
        time.sleep(0.05)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
