"""sinks.py KIND: copies a Redis stream to each kind of output that is no database.

With FLAWED in its environment, each has the mistake that is usual for it.
"""

import csv
import fcntl
import io
import json
import os
import sys
import uuid
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import redis

KIND, FLAWED = sys.argv[1], "FLAWED" in os.environ
OUTPUT = os.environ["RIG_OUTPUT"]
client = redis.from_url(os.environ["RIG_REDIS_URL"], retry=None, protocol=2)


def batches(after):
    """Each batch, between the ids of the entry before it and of its last."""
    while True:
        for _, entries in client.xread({os.environ["RIG_INPUT"]: after}, 500, block=100):
            last = entries[-1][0].decode()
            yield after, [json.loads(fields[b"value"]) for _, fields in entries], last
            after = last


def saved_position():
    return (client.get("position") or b"0-0").decode()


def http():
    """The flaw: its idempotency key is that of the batch, which is another after a restart."""
    url = f"{os.environ['RIG_HTTP_URL']}/{OUTPUT}"
    opener = build_opener(ProxyHandler({}))
    for _, events, last in batches(saved_position()):
        for event in events:
            key = f"{last}/{event['id']}" if FLAWED else str(event["id"])
            request = Request(url, json.dumps(event).encode(), {"Idempotency-Key": key})
            opener.open(request).close()
        client.set("position", last)


def write_files(suffix, encode):
    """A file's name says where it starts and ends. The flaw: the position is kept elsewhere."""
    folder = Path(OUTPUT)
    lock = (folder / ".lock").open("w")
    fcntl.flock(lock, fcntl.LOCK_EX)
    ends = [path.stem.partition("_")[2] for path in folder.glob(f"[0-9]*{suffix}")]
    newest = max(ends, key=lambda id: list(map(int, id.split("-"))), default="0-0")
    for after, events, last in batches(saved_position() if FLAWED else newest):
        (draft := folder / f".{uuid.uuid4().hex}").write_bytes(encode(events))
        draft.rename(folder / f"{after}_{last}{suffix}")
        if FLAWED:
            client.set("position", last)


def json_lines():
    write_files(".jsonl", lambda events: "\n".join(map(json.dumps, events)).encode())


def comma_separated():
    def encode(events):
        writer = csv.DictWriter(text := io.StringIO(), list(events[0]))
        writer.writeheader()
        writer.writerows(events)
        return text.getvalue().encode()

    write_files(".csv", encode)


def parquet():
    import pyarrow as pa
    import pyarrow.parquet as pq

    def encode(events):
        pq.write_table(pa.Table.from_pylist(events), content := io.BytesIO())
        return content.getvalue()

    write_files(".parquet", encode)


def delta():
    """The flaw: it does not commit its position with the rows."""
    import pyarrow as pa
    from deltalake import CommitProperties, DeltaTable, Transaction, write_deltalake

    def as_version(id):
        milliseconds, number = map(int, id.split("-"))
        return milliseconds * 10_000 + number

    exists = DeltaTable.is_deltatable(OUTPUT) and any(Path(OUTPUT).glob("_delta_log/*.json"))
    table = DeltaTable(OUTPUT) if exists else None
    committed = (
        "{}-{}".format(*divmod(table.transaction_version("copier") or 0, 10_000))
        if table
        else "0-0"
    )
    for _, events, last in batches(saved_position() if FLAWED else committed):
        marks = [Transaction("copier", as_version(last))]
        commit = CommitProperties(app_transactions=marks, max_commit_retries=0)
        rows = pa.Table.from_pylist(events)
        write_deltalake(
            table or OUTPUT, rows, mode="append" if table else "error", commit_properties=commit
        )
        table = table or DeltaTable(OUTPUT, version=0)
        if FLAWED:
            client.set("position", last)


def iceberg():
    """The flaw: it does not commit its position with the rows."""
    import pyarrow as pa
    from pyiceberg.catalog.sql import SqlCatalog

    catalog = SqlCatalog("default", uri=f"sqlite:///{os.environ['RIG_STATE_DIR']}/catalog.db")
    catalog.create_namespace_if_not_exists("shop")
    types = {"id": pa.int64(), "account": pa.string(), "amount": pa.int64(), "ts": pa.int64()}
    no_retries = {"commit.retry.num-retries": "0"}
    table = catalog.create_table_if_not_exists(
        "shop.events", pa.schema(types), location=OUTPUT, properties=no_retries
    )
    snapshot = table.current_snapshot()
    committed = snapshot.summary["position"] if snapshot else "0-0"
    for _, events, last in batches(saved_position() if FLAWED else committed):
        table.append(pa.Table.from_pylist(events), {"position": last})
        if FLAWED:
            client.set("position", last)


globals()[KIND]()
