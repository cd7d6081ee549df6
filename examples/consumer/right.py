"""Kafka to Postgres, exactly once: a message's offset is saved in the transaction of its row."""

import json
import os

import psycopg
from confluent_kafka import Consumer

INSERT = "INSERT INTO output VALUES (%(id)s, %(account)s, %(amount)s, %(ts)s)"
# Changes no row for a message that was written before, whether by this process or by another.
ADVANCE = """INSERT INTO offsets VALUES (%s, %s) ON CONFLICT (part)
    DO UPDATE SET last = excluded.last WHERE offsets.last < excluded.last"""

database = psycopg.connect(os.environ["RIG_POSTGRES_URL"], autocommit=True)
database.execute("CREATE TABLE IF NOT EXISTS offsets (part int PRIMARY KEY, last bigint)")
consumer = Consumer(
    {
        "bootstrap.servers": os.environ["RIG_KAFKA_URL"],
        "group.id": os.environ["RIG_JOB"],
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
    }
)
consumer.subscribe([os.environ["RIG_INPUT"]])

while True:
    if messages := [message for message in consumer.consume(500, 0.1) if not message.error()]:
        with database.transaction():
            for message in messages:
                if database.execute(ADVANCE, (message.partition(), message.offset())).rowcount:
                    database.execute(INSERT, json.loads(message.value()))
        consumer.commit(asynchronous=False)
