"""Quix Streams' own sinks, in the contract suites: pytest examples/quix"""

import json
from functools import partial
from urllib.parse import urlsplit

import psycopg
import pytest
from quixstreams.sinks.community.postgresql import PostgreSQLSink
from quixstreams.sinks.community.redis import RedisSink
from redis import Redis

from rig import Capabilities, Guarantee, Record, Sink
from rig.contracts import AtLeastOnceContract, SinkSubject, UpsertContract


class Quix(Sink):
    """Calls a Quix sink as an Application does: `add` for each record, `flush` at a checkpoint."""

    def __init__(self, kind, **settings):
        self.sink = kind(**settings)

    def open(self, context):
        self.sink.start()

    def write(self, records):
        for record in records:
            row = {"key": record.key, "value": record.value}
            self.sink.add(row, record.key, 0, [], topic="input", partition=0, offset=0)

    def flush(self):
        self.sink.flush()


def postgres_subject(postgres, **settings):
    with psycopg.connect(postgres.direct_url) as connection:
        key = "PRIMARY KEY" if settings else ""
        connection.execute(f"CREATE TABLE output (key text {key}, value text)")

    def read():
        with psycopg.connect(postgres.direct_url) as connection:
            return connection.execute("SELECT key, value FROM output").fetchall()

    settings |= psycopg.conninfo.conninfo_to_dict(postgres.url)
    settings |= {"table_name": "output", "schema_auto_update": False, "include_metadata": False}
    return SinkSubject(partial(Quix, PostgreSQLSink, **settings), read)


class TestPostgres(AtLeastOnceContract):
    capabilities = Capabilities("quix PostgreSQLSink", Guarantee.AT_LEAST_ONCE)

    @pytest.fixture
    def subject(self, postgres):
        return postgres_subject(postgres)


class TestPostgresUpsert(UpsertContract):
    capabilities = Capabilities(
        "quix PostgreSQLSink, upsert", Guarantee.EFFECTIVELY_ONCE, idempotency_key="key"
    )

    @pytest.fixture
    def subject(self, postgres):
        return postgres_subject(postgres, primary_key_columns="key", upsert_on_primary_key=True)


class TestRedis(UpsertContract):
    capabilities = Capabilities("quix RedisSink", Guarantee.EFFECTIVELY_ONCE, idempotency_key="key")

    @pytest.fixture
    def subject(self, redis):
        def read():
            with Redis.from_url(redis.direct_url) as client:
                return [
                    Record(**json.loads(row)) for row in client.mget(client.keys() or [""]) if row
                ]

        url = urlsplit(redis.url)
        create = partial(Quix, RedisSink, host=url.hostname, port=url.port, db=int(url.path[1:]))
        return SinkSubject(create, read)
