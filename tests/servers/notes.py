"""The least that can be written to each store and counted."""

import importlib


def recipes(name):
    return importlib.import_module(f"rig.servers.recipes.{name}")


def postgres_note(namespace, add):
    with recipes("postgres").connect(namespace.direct_url) as connection:
        connection.execute("CREATE TABLE IF NOT EXISTS notes (n int)")
        if add:
            connection.execute("INSERT INTO notes VALUES (1)")
        return connection.execute("SELECT count(*) FROM notes").fetchone()[0]


def mysql_note(namespace, add):
    with recipes("mysql").connect(namespace.direct_url, autocommit=True) as connection:
        cursor = connection.cursor()
        cursor.execute("CREATE TABLE IF NOT EXISTS notes (n int)")
        if add:
            cursor.execute("INSERT INTO notes VALUES (1)")
        return cursor.execute("SELECT * FROM notes")


def redis_note(namespace, add):
    with recipes("redis").connect(namespace.direct_url) as client:
        if add:
            client.set("note", 1)
        return client.dbsize()


def mongo_note(namespace, add):
    with recipes("mongo").connect(namespace.direct_url) as client:
        if add:
            client.get_database().notes.insert_one({})
        return len(list(client.get_database().notes.find()))


def cassandra_note(namespace, add):
    session = recipes("cassandra").connect(namespace.direct_url)
    with session.cluster:
        session.execute("CREATE TABLE IF NOT EXISTS notes (n int PRIMARY KEY)")
        if add:
            session.execute("INSERT INTO notes (n) VALUES (1)")
        return len(session.execute("SELECT * FROM notes").all())


def s3_note(namespace, add):
    client = recipes("s3").connect(namespace.direct_url, **namespace.options)
    if add:
        client.put_object(Bucket=namespace.bucket, Key="note", Body=b"1")
    return client.list_objects_v2(Bucket=namespace.bucket)["KeyCount"]


def kafka_note(namespace, add):
    from confluent_kafka import Producer

    from rig.adapters.kafka.readback import read_topic

    producer = Producer({"bootstrap.servers": namespace.direct_url})
    topic = f"{namespace.name}-notes"
    if topic not in producer.list_topics(timeout=30).topics:
        namespace.topic("notes")
    if add:
        producer.produce(topic, b"1")
        assert producer.flush(30) == 0
    return len(list(read_topic(namespace.direct_url, topic)))


def notes(namespace, add=False):
    """Count the notes in a namespace, after adding one if asked."""
    return globals()[f"{namespace.server.name}_note"](namespace, add)
