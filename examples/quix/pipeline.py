"""Quix Streams, from Kafka to Kafka: pipeline.py {copy,running-total} {exactly,at-least}-once"""

import os
import sys

from quixstreams import Application

workload, guarantee = sys.argv[1:]

app = Application(
    broker_address=os.environ["RIG_KAFKA_URL"],
    consumer_group=os.environ["RIG_JOB"],
    state_dir=os.environ["RIG_STATE_DIR"],
    processing_guarantee=guarantee,
    auto_offset_reset="earliest",
    # The defaults are as safe, but would make each crash cost about a minute.
    commit_interval=0.2,
    consumer_extra_config={"session.timeout.ms": 3000, "heartbeat.interval.ms": 300},
    producer_extra_config={"transaction.timeout.ms": 5000},
)


def add_to_total(event, state):
    total = state.get("total", 0) + event["amount"]
    state.set("total", total)
    return {"id": event["id"], "account": event["account"], "total": total}


events = app.dataframe(app.topic(os.environ["RIG_INPUT"]))
if workload == "running-total":
    events = events.apply(add_to_total, stateful=True)
events.to_topic(app.topic(os.environ["RIG_OUTPUT"]))

app.run()
