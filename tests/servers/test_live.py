"""Every recipe, against its real server."""

import socket
from contextlib import closing, suppress

import psutil
import pytest

from rig.faults import wait_for
from rig.servers import Unavailable
from rig.servers.recipe import server_names
from rig.servers.remote import RemoteKeeper
from tests.servers.notes import notes, recipes


@pytest.fixture(params=server_names())
def namespace(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def own(namespace):
    if not namespace.server.controllable:
        with pytest.raises(Unavailable, match="will not kill"):
            namespace.server.kill()
        pytest.skip("the server is the user's")
    return namespace


def test_namespaces_are_empty_and_apart(namespace):
    with namespace.server.namespace() as other:
        assert notes(other, add=True) == 1
        assert notes(namespace) == 0
        assert other.leftovers() == []


@pytest.mark.nightly  # Every other test waits while a shared server is down.
def test_acknowledged_write_survives_a_kill_on_the_same_port(own):
    assert notes(own, add=True) == 1
    own.server.kill()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((own.host, own.port))
    own.server.restart()
    assert notes(own) == 1


def test_server_listens_on_loopback_only(own):
    if own.server.way != "process":
        pytest.skip("a container's ports are checked with the container")
    keeper = RemoteKeeper._process(own.server.keeper)
    sockets = []
    for child in keeper.children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # Postgres has a process for each connection.
            sockets += child.net_connections()
    listening = {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN}
    assert listening == {"127.0.0.1"}


def test_paused_server_answers_once_resumed(redis):
    if not redis.server.controllable:
        pytest.skip("the server is the user's")
    with socket.create_connection((redis.host, redis.port), timeout=0.3) as client:
        redis.server.pause()
        client.sendall(b"PING\r\n")
        with pytest.raises(TimeoutError):
            client.recv(7)
        redis.server.resume()
        client.settimeout(30)
        assert client.recv(7) == b"+PONG\r\n"


def test_server_left_dead_is_brought_back(redis):
    if not redis.server.controllable:
        pytest.skip("the server is the user's")
    with redis.server.namespace() as careless:
        careless.server.kill()
    assert notes(redis) == 0


def test_postgres_namespace_goes_despite_a_prepared_transaction(postgres):
    with postgres.server.namespace() as other:
        notes(other)
        with recipes("postgres").connect(other.direct_url) as connection:
            connection.execute(
                f"BEGIN; INSERT INTO notes VALUES (1); PREPARE TRANSACTION '{other.name}''s'"
            )
        assert len(other.leftovers()) == 1
        assert postgres.leftovers() == []
    with recipes("postgres").connect(postgres.direct_url) as connection:
        databases = connection.execute("SELECT datname FROM pg_database").fetchall()
    assert (other.name,) not in databases


def test_mysql_namespace_goes_despite_a_prepared_transaction(mysql):
    with mysql.server.namespace() as other:
        notes(other)
        with recipes("mysql").connect(other.direct_url) as connection:
            xid = f"'{other.name}'"
            steps = [f"XA START {xid}", "INSERT INTO notes VALUES (1)", f"XA END {xid}"]
            for step in [*steps, f"XA PREPARE {xid}"]:
                connection.cursor().execute(step)
        assert len(other.leftovers()) == 1
        assert mysql.leftovers() == []
    with recipes("mysql").connect(mysql.direct_url) as connection:
        assert connection.cursor().execute("SHOW DATABASES LIKE %s", [other.name]) == 0


def test_s3_leftovers_are_unfinished_uploads(s3):
    client = recipes("s3").connect(s3.direct_url, **s3.options)
    client.create_multipart_upload(Bucket=s3.bucket, Key="half")
    assert s3.leftovers() == ["multipart upload of 'half'"]


def test_kafka_leftovers_are_open_transactions(kafka):
    from confluent_kafka import Producer

    topic = kafka.topic("out")
    producer = Producer({"bootstrap.servers": kafka.direct_url, "transactional.id": kafka.name})
    producer.init_transactions(30)
    producer.begin_transaction()
    producer.produce(topic, b"")
    producer.flush(30)
    assert kafka.leftovers() == [f"an open transaction on {topic!r}"]
    producer.abort_transaction(30)


@pytest.mark.nightly
def test_kafka_ends_a_transaction_that_expires_while_it_is_down(kafka):
    """Kafka 4.4.0 leaves it open for ever, which would fail a correct pipeline."""
    from confluent_kafka import KafkaException, Producer

    if not kafka.server.controllable:
        pytest.skip("the server is the user's")
    kafka.server.gate.seize()
    topic = kafka.topic("out", partitions=4)
    settings = {"transactional.id": kafka.name, "transaction.timeout.ms": 2000, "log_level": 0}
    producer = Producer({"bootstrap.servers": kafka.direct_url, **settings})
    producer.list_topics(topic, 30)
    producer.init_transactions(30)
    producer.begin_transaction()
    for partition in range(4):
        producer.produce(topic, b"", partition=partition)
    assert producer.flush(30) == 0
    kafka.server.kill()
    kafka.server.restart()

    def has_ended():
        with suppress(KafkaException):  # The partitions have no leader at first.
            return not kafka.leftovers() or None

    assert wait_for(has_ended, "the transaction's markers", 30)


@pytest.mark.nightly
def test_mongo_soon_frees_what_a_dead_clients_transaction_holds(mongo):
    if not mongo.server.controllable:
        pytest.skip("the server is the user's")
    with recipes("mongo").connect(mongo.direct_url) as client:
        collection = client.get_database().notes
        collection.insert_one({"_id": 1})
        abandoned = client.start_session()
        abandoned.start_transaction()
        collection.delete_one({"_id": 1}, session=abandoned)
        # MongoDB's own setting would hold this up for a minute or more.
        client.get_database().command(
            "delete", "notes", deletes=[{"q": {}, "limit": 0}], maxTimeMS=30_000
        )
    assert notes(mongo) == 0


@pytest.mark.nightly
def test_mongo_keeps_a_majority_write_made_just_before_a_kill(mongo):
    """The manual promises no more: MongoDB acknowledges a write with w=1 from memory."""
    if not mongo.server.controllable:
        pytest.skip("the server is the user's")
    mongo.server.gate.seize()
    with recipes("mongo").connect(f"{mongo.direct_url}&w=majority") as client:
        for _ in range(200):
            client.get_database().notes.insert_one({})
        mongo.server.restart()
    assert notes(mongo) == 200


@pytest.mark.nightly
def test_kafka_serves_a_share_group(kafka):
    from confluent_kafka import Producer, ShareConsumer

    topic, broker = kafka.topic("queue"), {"bootstrap.servers": kafka.direct_url}
    producer, consumer = Producer(broker), ShareConsumer({**broker, "group.id": kafka.name})

    def received():
        # A new share group starts at the end of the topic.
        producer.produce(topic, b"job")
        return [message.value() for message in consumer.poll(0.5)] or None

    with closing(consumer):
        consumer.subscribe([topic])
        assert set(wait_for(received, "a record for the share group", 60)) == {b"job"}
