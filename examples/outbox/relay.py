"""Sends the rows of an outbox to Kafka, and deletes them once the broker has them."""

import json
import os
import sys
import time
from pathlib import Path

import psycopg
from confluent_kafka import Producer

database = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
if sys.argv[1:] == ["migrate"]:
    database.execute(Path("schema.sql").read_text())
    sys.exit()

producer = Producer({"bootstrap.servers": os.environ["BROKERS"], "enable.idempotence": True})
errors = []
while True:
    with database.transaction():
        rows = database.execute(
            "SELECT id, customer, payload FROM outbox ORDER BY id LIMIT 100 FOR UPDATE"
        ).fetchall()
        for _, customer, payload in rows:
            message = json.dumps({"customer": customer, **payload})
            producer.produce(
                "orders.v1", message, customer, on_delivery=lambda e, _: errors.append(e)
            )
        if producer.flush(10) or any(errors):
            sys.exit(f"Kafka did not take every message: {errors}")
        if rows:
            database.execute("DELETE FROM outbox WHERE id = ANY(%s)", [[row[0] for row in rows]])
    errors.clear()
    time.sleep(0.05)
