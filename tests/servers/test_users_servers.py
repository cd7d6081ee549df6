"""A server given by URL already holds its owner's work, and a run of the suites leaves that alone.

A namespace plays the owner, so even its name looks like one that the rig may remove. Each function
below starts some work, yields the URL to give the rig, and then finishes the work and looks at it.
"""

import os
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from rig.servers import urls
from rig.servers.recipe import server_names
from rig.servers.recipes import cassandra, mongo, mysql, postgres, redis, s3
from rig.servers.server import url_variable

CHECKOUT = Path(__file__).parents[2]
# These discard orphans, delete input, and leave staged work for their namespace's removal.
CHECKS = "orphans_are or invisible_until or replay_after_a_crash or input_trimmed_after"
LIKE_OURS = f"rig1-{'0' * 20}-0-0-1-"


def owner_of_postgres(own):
    with postgres.connect(own.direct_url) as connection:
        connection.execute("CREATE TABLE output AS SELECT 1 AS n")
        name = LIKE_OURS + own.name
        connection.execute(f"BEGIN; INSERT INTO output VALUES (2); PREPARE TRANSACTION '{name}'")
        yield own.direct_url
        assert connection.execute("SELECT n FROM output").fetchall() == [(1,)]
        connection.execute(f"COMMIT PREPARED '{name}'")
        assert connection.execute("SELECT n FROM output ORDER BY n").fetchall() == [(1,), (2,)]


def owner_of_mysql(own):
    xid = f"'{LIKE_OURS}{own.name}'"
    with mysql.connect(own.direct_url, autocommit=True) as connection:
        for statement in (
            "CREATE TABLE output AS SELECT 1 AS n",
            *(f"XA START {xid}", "INSERT INTO output VALUES (2)", f"XA END {xid}"),
            f"XA PREPARE {xid}",
        ):
            connection.cursor().execute(statement)
    with mysql.connect(own.direct_url, autocommit=True) as connection:
        yield own.direct_url
        cursor = connection.cursor()
        assert cursor.execute("SELECT n FROM output") == 1
        cursor.execute(f"XA COMMIT {xid}")
        assert cursor.execute("SELECT n FROM output") == 2


def owner_of_redis(own):
    own.server.gate.seize()  # No other test may claim a database meanwhile.
    with (
        own.server.namespace() as other,
        redis.connect(own.direct_url) as home,
        redis.connect(other.direct_url) as elsewhere,
        redis.connect(urls.with_path(own.server.url, "0")) as admin,
    ):
        for client in (home, elsewhere):
            client.hset("output", "a", "1")
        # An owner's database has only its contents to protect it.
        admin.delete(f"stream-rig:claim:{elsewhere.get_connection_kwargs()['db']}")
        yield own.direct_url
        for client in (home, elsewhere):
            assert (client.keys(), client.hgetall("output")) == ([b"output"], {b"a": b"1"})


def owner_of_mongo(own):
    with mongo.connect(own.direct_url) as client, client.start_session() as session:
        output = client.get_database().output
        output.insert_one({"_id": 1})
        # A transaction keeps the lifetime that it began with, and this one must outlast the run.
        own.server.gate.seize()
        usual = client.admin.command("setParameter", transactionLifetimeLimitSeconds=900)["was"]
        session.start_transaction()
        output.insert_one({"_id": 2}, session=session)
        client.admin.command("setParameter", transactionLifetimeLimitSeconds=usual)
        yield own.direct_url
        assert list(output.find()) == [{"_id": 1}]
        session.commit_transaction()
        assert list(output.find()) == [{"_id": 1}, {"_id": 2}]


def owner_of_cassandra(own):
    session = cassandra.connect(own.direct_url)
    with session.cluster:
        session.execute('CREATE TABLE "Output" (key text PRIMARY KEY, value text)')
        session.execute("""INSERT INTO "Output" (key, value) VALUES ('key-0', 'mine')""")
        yield own.direct_url
        assert session.execute('SELECT * FROM "Output"').all() == [("key-0", "mine")]


def owner_of_s3(own):
    with closing(s3.connect(own.direct_url, **own.options)) as client:
        done, half = ({"Bucket": own.bucket, "Key": LIKE_OURS + end} for end in ("a", "b.jsonl"))
        client.put_object(**done, Body=b"1")
        upload = {**half, "UploadId": client.create_multipart_upload(**half)["UploadId"]}
        part = {"PartNumber": 1}
        part["ETag"] = client.upload_part(**upload, **part, Body=b"2")["ETag"]
        yield own.server.url
        client.complete_multipart_upload(**upload, MultipartUpload={"Parts": [part]})
        assert [client.get_object(**at)["Body"].read() for at in (done, half)] == [b"1", b"2"]


def owner_of_kafka(own):
    from confluent_kafka import Consumer, Producer, TopicPartition

    from rig.adapters.kafka.readback import read_topic

    topic, broker = own.topic("out"), {"bootstrap.servers": own.direct_url}
    producer = Producer({**broker, "transactional.id": own.name, "transaction.timeout.ms": 900_000})
    producer.init_transactions(30)
    producer.begin_transaction()
    producer.produce(topic, b"1")
    producer.commit_transaction(30)
    producer.begin_transaction()
    producer.produce(topic, b"2")
    assert producer.flush(30) == 0
    with closing(Consumer({**broker, "group.id": own.name})) as consumer:
        consumer.commit(offsets=[TopicPartition(topic, 0, 1)], asynchronous=False)
        yield own.direct_url
        assert consumer.committed([TopicPartition(topic, 0)], 30)[0].offset == 1
    producer.commit_transaction(30)
    assert list(read_topic(own.direct_url, topic)) == [b"1", b"2"]


@pytest.mark.parametrize(
    "store",
    [
        pytest.param(name, marks=[pytest.mark.nightly] if name == "cassandra" else [])
        for name in server_names()
    ],
)
def test_owners_work_is_untouched(store, request, tmp_path):
    with contextmanager(globals()[f"owner_of_{store}"])(request.getfixturevalue(store)) as url:
        options = ["--servers=url", "--require-live", "-p", "no:cacheprovider", "-k", CHECKS]
        run = subprocess.run(
            [sys.executable, "-m", "pytest", f"tests/contract/test_{store}.py", *options],
            cwd=CHECKOUT,
            env=os.environ | {url_variable(store): url, "RIG_WARM_DIR": str(tmp_path / "none")},
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stdout
        assert "(url)" in run.stdout
