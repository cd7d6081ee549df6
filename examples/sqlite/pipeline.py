"""Kafka to SQLite, exactly once: each offset is saved in the transaction of its row.

rig qualify --workload copy --to sqlite --claim exactly-once -- python pipeline.py
"""

import json
import os
import sqlite3

from confluent_kafka import Consumer

database = sqlite3.connect(os.environ["RIG_SQLITE_URL"], timeout=30, isolation_level="IMMEDIATE")
database.execute("CREATE TABLE IF NOT EXISTS seen (part INT, at INT, PRIMARY KEY (part, at))")


def is_new(message):
    place = message.partition(), message.offset()
    return database.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", place).rowcount


settings = {"auto.offset.reset": "earliest", "enable.auto.commit": False}
consumer = Consumer(
    {"bootstrap.servers": os.environ["RIG_KAFKA_URL"], "group.id": os.environ["RIG_JOB"]} | settings
)
consumer.subscribe([os.environ["RIG_INPUT"]])
while True:
    if batch := [message for message in consumer.consume(500, 0.1) if not message.error()]:
        with database:
            rows = [json.loads(message.value()) for message in batch if is_new(message)]
            database.executemany("INSERT INTO output VALUES (:id, :account, :amount, :ts)", rows)
        consumer.commit(asynchronous=False)
