"""Round trips and throughput through a proxy with no fault armed, beside a direct connection.

The client has a process of its own, as a subject does. Each figure is the median of alternating
runs, and the ratio is the rate through the proxy over the direct rate, so 1.0 means no cost.
"""

import multiprocessing
import statistics
import time
import uuid
from concurrent.futures import ProcessPoolExecutor

from rig.faults.wire import Proxy
from rig.servers import Pool

RUNS = 5


def _rate(amount, work):
    start = time.perf_counter()
    work()
    return amount / (time.perf_counter() - start)


def postgres_round_trip(url, _):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        return _rate(3000, lambda: [connection.execute("SELECT 1") for _ in range(3000)])


def postgres_copy_in(url, _):
    import psycopg

    def copy():
        with connection.cursor().copy("COPY t FROM STDIN") as stream:
            for number in range(200_000):
                stream.write_row((number, "x" * 80))

    with psycopg.connect(url) as connection:
        connection.execute("CREATE TEMPORARY TABLE t (k int, v text)")
        return _rate(200_000, copy)


def postgres_rows_out(url, _):
    import psycopg

    query = "SELECT generate_series(1, 300000), repeat('x', 80)"
    with psycopg.connect(url) as connection:
        return _rate(300_000, lambda: connection.execute(query).fetchall())


def redis_round_trip(url, _):
    import redis

    with redis.Redis.from_url(url) as client:
        client.ping()
        return _rate(3000, lambda: [client.set("k", "v") for _ in range(3000)])


def redis_pipeline(url, _):
    import redis

    with redis.Redis.from_url(url) as client:
        pipeline = client.pipeline(transaction=False)
        for number in range(20_000):
            pipeline.hset("h", number, "x" * 80)
        return _rate(20_000, pipeline.execute)


def kafka_produce_and_consume(url, namespace):
    from confluent_kafka import Consumer, Producer, TopicPartition

    count, topic = 200_000, namespace["topic"]
    producer = Producer({"bootstrap.servers": url, "queue.buffering.max.messages": count})
    quick = {"fetch.queue.backoff.ms": 1, "fetch.wait.max.ms": 10, "enable.auto.commit": False}
    consumer = Consumer({"bootstrap.servers": url, "group.id": uuid.uuid4().hex, **quick})
    _, end = consumer.get_watermark_offsets(TopicPartition(topic, 0), 30)
    producer.list_topics(topic, 30)

    def carry():
        for _ in range(count):
            producer.produce(topic, b"x" * 100)
        producer.flush(60)
        consumer.assign([TopicPartition(topic, 0, end)])
        assert len(consumer.consume(count, 60)) == count

    try:
        return _rate(count, carry)
    finally:
        consumer.close()


def s3_put_and_get(url, namespace):
    from rig.servers.recipes.s3 import connect

    client, body = connect(url, **namespace["options"]), bytes(8 << 20)
    where = {"Bucket": namespace["bucket"], "Key": "k"}

    def carry():
        for _ in range(4):
            client.put_object(**where, Body=body)
            assert len(client.get_object(**where)["Body"].read()) == len(body)

    return _rate(64, carry)


CASES = [
    (postgres_round_trip, "round trips/s"),
    (postgres_copy_in, "rows/s"),
    (postgres_rows_out, "rows/s"),
    (redis_round_trip, "round trips/s"),
    (redis_pipeline, "commands/s"),
    (kafka_produce_and_consume, "records/s"),
    (s3_put_and_get, "MiB/s"),
]


def _start_and_stop_ms(store, namespace):
    def cycle():
        with Proxy(store, namespace.host, namespace.port):
            pass

    return round(statistics.median(1000 / _rate(1, cycle) for _ in range(50)), 2)


def run():
    spawn = multiprocessing.get_context("spawn")
    with Pool() as pool, ProcessPoolExecutor(1, spawn) as client:
        for case, unit in CASES:
            store = case.__name__.partition("_")[0]
            with (
                pool.server(store).namespace() as namespace,
                Proxy(store, namespace.host, namespace.port) as proxy,
            ):
                facts = {
                    "topic": namespace.topic("t") if store == "kafka" else None,
                    "bucket": getattr(namespace, "bucket", None),
                    "options": namespace.options,
                }
                urls = (namespace.direct_url, namespace.url_via(proxy.port))
                rates = [
                    [client.submit(case, u, facts).result() for u in urls] for _ in range(RUNS)
                ]
                assert proxy.counts
                assert not proxy.unreadable
                direct, proxied = map(statistics.median, zip(*rates, strict=True))
                yield {
                    "name": f"proxy/{case.__name__}",
                    "ratio": proxied / direct,
                    "unit": unit,
                    "direct": round(direct),
                    "proxied": round(proxied),
                    "start_and_stop_ms": _start_and_stop_ms(store, namespace),
                }
