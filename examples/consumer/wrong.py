"""Kafka to Postgres. It looks careful, and survives most crashes, but it is only at-least-once."""

import json
import os

import psycopg
from confluent_kafka import Consumer

INSERT = "INSERT INTO output VALUES (%(id)s, %(account)s, %(amount)s, %(ts)s)"

database = psycopg.connect(os.environ["RIG_POSTGRES_URL"], autocommit=True)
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
            database.cursor().executemany(INSERT, [json.loads(m.value()) for m in messages])
        # A crash here, a moment after the commit, has the batch delivered again.
        consumer.commit(asynchronous=False)
