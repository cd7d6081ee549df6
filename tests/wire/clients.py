"""For each store, one write with its real driver and no retries, and a count of what landed."""

import json
import sys
from contextlib import closing, contextmanager


class Postgres:
    commit = "postgres.COMMIT"

    def __init__(self, url, name, options):
        self.url, self.name, self.options = url, name, options

    @contextmanager
    def connect(self):
        import psycopg

        with closing(psycopg.connect(self.url)) as connection:
            yield connection

    def create(self, namespace):
        self._run("CREATE TABLE t (k int)")

    def write(self, connection, key):
        connection.cursor().execute("INSERT INTO t VALUES (%s)", [key])
        connection.commit()

    def count(self):
        return self._run("SELECT count(*) FROM t")

    def _run(self, statement):
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute(statement)
            connection.commit()
            return cursor.fetchone()[0] if cursor.description else None


class Mysql(Postgres):
    commit = "mysql.COMMIT"

    def connect(self):
        from rig.servers.recipes.mysql import connect

        return _abandoned(connect(self.url, autocommit=False))


@contextmanager
def _abandoned(connection):
    """PyMySQL raises on closing a connection that was cut."""
    yield connection
    if connection.open:
        connection.close()


class Redis(Postgres):
    commit = "redis.EXEC"

    def connect(self):
        import redis

        return redis.Redis.from_url(self.url, retry=redis.retry.Retry(redis.backoff.NoBackoff(), 0))

    def create(self, namespace):
        pass

    def write(self, connection, key):
        connection.pipeline().rpush("t", key).execute()

    def count(self):
        with self.connect() as connection:
            return connection.llen("t")


class S3(Redis):
    commit = "s3.PutObject"

    def connect(self):
        import boto3
        from botocore.config import Config

        config = Config(retries={"total_max_attempts": 1})
        return closing(boto3.client("s3", endpoint_url=self.url, config=config, **self.options))

    def write(self, connection, key):
        connection.put_object(Bucket=self.name, Key=str(key), Body=b"value")

    def count(self):
        with self.connect() as connection:
            return connection.list_objects_v2(Bucket=self.name)["KeyCount"]


class Mongo(Redis):
    commit = "mongo.insert"

    def connect(self):
        import pymongo

        return pymongo.MongoClient(self.url, retryWrites=False)

    def write(self, connection, key):
        connection.get_database().t.insert_one({"k": key})

    def count(self):
        with self.connect() as connection:
            return connection.get_database().t.count_documents({})


class Cassandra(Postgres):
    commit = "cassandra.INSERT"

    @contextmanager
    def connect(self):
        from rig.servers.recipes.cassandra import connect

        session = connect(self.url)
        with session.cluster:
            yield session

    def create(self, namespace):
        with self.connect() as session:
            session.execute("CREATE TABLE t (k int PRIMARY KEY)")

    def write(self, connection, key):
        connection.execute(connection.prepare("INSERT INTO t (k) VALUES (?)"), [key])

    def count(self):
        with self.connect() as session:
            return len(session.execute("SELECT k FROM t").all())


class Kafka(Postgres):
    commit = "kafka.Produce"

    @contextmanager
    def connect(self):
        from confluent_kafka import Producer

        settings = {"retries": 0, "linger.ms": 0, "log_level": 0, "reconnect.backoff.ms": 10}
        yield Producer({"bootstrap.servers": self.url, **settings})

    def create(self, namespace):
        namespace.topic("t")

    def write(self, connection, key):
        errors = []
        connection.produce(f"{self.name}-t", b"v", on_delivery=lambda e, _: errors.append(e))
        assert connection.flush(30) == 0
        if errors[0] is not None:
            raise RuntimeError(errors)

    def count(self):
        from confluent_kafka import TopicPartition
        from confluent_kafka.admin import AdminClient, OffsetSpec

        admin = AdminClient({"bootstrap.servers": self.url})
        ends = admin.list_offsets({TopicPartition(f"{self.name}-t", 0): OffsetSpec.latest()})
        return sum(end.result().offset for end in ends.values())


CLIENTS = {c.__name__.lower(): c for c in (Postgres, Mysql, Redis, S3, Mongo, Cassandra, Kafka)}

if __name__ == "__main__":
    store, *arguments = json.load(sys.stdin)
    client = CLIENTS[store](*arguments)
    with client.connect() as connection:
        for key in range(3):
            client.write(connection, key)
