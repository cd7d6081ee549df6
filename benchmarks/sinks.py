"""Each built-in sink beside its driver's bare bulk call, and the Postgres sink beside a peer's.

Both sides start from the same records, already connected, and end with them durable and visible.
The bare side makes no attempt at a guarantee. The sides take turns, and each output is counted.
"""

import tempfile
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import _bare
from rig import Context, Record
from rig.adapters import cassandra, files, mongo, mysql, parquet, postgres, redis, s3
from rig.adapters.kafka.reader import read_records
from rig.adapters.kafka.sink import KafkaSink
from rig.adapters.kafka.staged import KafkaStagedSink
from rig.connector import CommittingSink
from rig.servers import Pool

ROUNDS = 6
CASES = [
    ("postgres", postgres.PostgresSink, postgres.read_table, _bare.postgres_copy),
    ("postgres", postgres.PostgresSink, postgres.read_table, _bare.quix_streams),
    ("postgres", postgres.PostgresUpsertSink, postgres.read_upserts, _bare.postgres_upsert),
    ("mysql", mysql.MySQLSink, mysql.read_table, _bare.mysql_insert),
    ("mysql", mysql.MySQLUpsertSink, mysql.read_upserts, _bare.mysql_upsert),
    ("redis", redis.RedisUpsertSink, redis.read_hash, _bare.redis_hset),
    ("mongo", mongo.MongoSink, mongo.read_collection, _bare.mongo_insert),
    ("mongo", mongo.MongoUpsertSink, mongo.read_upserts, _bare.mongo_upsert),
    ("cassandra", cassandra.CassandraUpsertSink, cassandra.read_table, _bare.cassandra_concurrent),
    ("kafka", KafkaSink, read_records, _bare.kafka_produce),
    ("kafka", KafkaStagedSink, read_records, _bare.kafka_transaction),
    ("s3", s3.S3Sink, s3.read_objects, _bare.s3_put),
    (None, files.FileSink, files.read_files, _bare.file_write),
    (None, parquet.ParquetSink, parquet.read_parquet, _bare.parquet_write),
]


def output(namespace, label, directory):
    """The arguments that name a new, empty output."""
    if not namespace:
        Path(directory, label).mkdir()
        return [Path(directory, label)]
    if hasattr(namespace, "topic"):
        return [namespace.url, namespace.topic(label, partitions=4)]
    return [namespace.url, *([namespace.bucket] if hasattr(namespace, "bucket") else []), label]


def put(sink, records):
    sink.write(records)
    if isinstance(sink, CommittingSink):
        sink.commit(sink.prepare(1))
    else:
        sink.flush()


def timed(write, records):
    start = time.perf_counter()
    own = write(records)
    return own if isinstance(own, float) else time.perf_counter() - start


def compare(pool, store, create, read, bare, batch=10_000, rounds_wanted=ROUNDS):
    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        namespace = store and stack.enter_context(pool.server(store).namespace())
        options = namespace.options if namespace else {}
        places = [output(namespace, label, directory) for label in ("ours", "theirs")]
        sink = stack.enter_context(closing(create(*places[0], **options)))
        sink.open(Context("benchmark"))
        sides = [partial(put, sink), stack.enter_context(bare(*places[1], **options))]
        rounds = []
        for first in range(0, (rounds_wanted + 1) * batch, batch):
            numbers = range(first, first + batch)
            records = [Record(f"key-{n:09}", f"{n * 2654435761:020x}" * 5) for n in numbers]
            order = -1 if len(rounds) % 2 else 1
            rounds.append([timed(side, records) for side in sides[::order]][::order])
        for place in places:
            if len(read(*place, **options)) != len(rounds) * batch:
                raise AssertionError(f"{create.__name__}: {place[-1]} lacks records.")
    ours, theirs = map(median, zip(*rounds[1:], strict=True))
    return {
        "name": f"sinks/{create.capabilities.name} beside {bare.__name__}, {batch:,} a batch",
        "ratio": theirs / ours,
        "records_per_second": round(batch / ours),
        "other_records_per_second": round(batch / theirs),
    }


def run():
    with Pool() as pool:
        for case in CASES:
            yield compare(pool, *case)
        # These pay a fixed price for each checkpoint, so the size of one matters.
        for case in CASES:
            if case[1] in (KafkaStagedSink, s3.S3Sink, files.FileSink, parquet.ParquetSink):
                yield compare(pool, *case, batch=100_000, rounds_wanted=4)
