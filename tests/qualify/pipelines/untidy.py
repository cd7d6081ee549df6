"""untidy.py FLAW STORE: copies a topic exactly once, unless the log is as untidy as real ones are.

With the flaw `none`, it copes with everything.
"""

import json
import sys

import stores
from confluent_kafka import OFFSET_END, TopicPartition
from correct import INPUT, batches, consumer

FLAW, store = sys.argv[1], stores.connect(sys.argv[2])
old = store.load()
saved = json.loads(old or '{"offsets": {}, "ids": []}')
offsets, ids, first_of = saved["offsets"], {*saved["ids"]}, set()


def start_of(partition):
    if (place := f"{partition.topic} {partition.partition}") in offsets:
        return offsets[place] - (FLAW == "skips-one")
    return OFFSET_END if offsets and FLAW == "starts-at-the-end" else 0


def resume(source, partitions):
    first_of.update(f"{p.topic} {p.partition}" for p in partitions)
    first_of.intersection_update(offsets)
    source.assign([TopicPartition(p.topic, p.partition, start_of(p)) for p in partitions])


def row_in(message):
    if message.value() is None:
        return {"id": -1} if FLAW == "copies-tombstones" else None
    try:
        row = json.loads(message.value())
        is_repeat = row["id"] in ids and FLAW == "none"
    except ValueError, TypeError:
        if FLAW == "dies-of-poison":
            raise
        return None
    if FLAW == "none":
        ids.add(row["id"])
    return None if is_repeat else row


if FLAW == "settles-every-transaction":
    for _, _, _, xid in store.run("XA RECOVER").fetchall():
        store.run("XA ROLLBACK %s", [xid])

source = consumer(**{"topic.metadata.refresh.interval.ms": 500})
if FLAW == "lists-partitions-once":
    numbers = source.list_topics(INPUT, 30).topics[INPUT].partitions
    resume(source, [TopicPartition(INPUT, number) for number in numbers])
else:
    source.subscribe(["^.*-input$" if FLAW == "reads-by-pattern" else INPUT], on_assign=resume)

for messages in batches(source):
    rows = []
    for message in messages:
        place = f"{message.topic()} {message.partition()}"
        if FLAW == "skips-one" and place in first_of:
            first_of.remove(place)  # It takes this for the last that it wrote before its restart.
        elif row := row_in(message):
            rows.append(row)
        offsets[place] = (offsets.get(place, 0) if FLAW == "counts" else message.offset()) + 1
    store.save(rows, old, new := json.dumps({"offsets": offsets, "ids": sorted(ids)}))
    old = new
