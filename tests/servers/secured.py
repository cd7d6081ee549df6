"""Private servers that want a password, as a user's do, and a listing of all that they hold."""

import json
from contextlib import closing

from rig.servers import urls
from rig.servers.recipes import cassandra, kafka, mongo, mysql, postgres, redis, s3

PASSWORD = "Zq7\\'\"é @Xk9"


def as_me(url):
    return urls.with_credentials(url, "me", PASSWORD)


class Postgres(postgres.Postgres):
    diversion = "dbname={shop}&host={host}&port={port}"

    def secure(self, url):
        from psycopg.sql import quote

        with postgres.connect(url) as admin:
            admin.execute(f"CREATE ROLE me LOGIN CREATEDB CREATEROLE PASSWORD {quote(PASSWORD)}")
        return as_me(url)

    def listing(self, shop):
        with postgres.connect(shop.direct_url) as connection:
            return connection.execute(
                "SELECT datname FROM pg_database UNION SELECT rolname FROM pg_roles "
                "UNION SELECT relname FROM pg_class ORDER BY 1"
            ).fetchall()


class MySQL(mysql.MySQL):
    diversion = "database={shop}&db={shop}&init_command=USE%20{shop}&host={host}&port={port}"

    def secure(self, url):
        with mysql.connect(url) as admin:
            admin.cursor().execute("CREATE USER me IDENTIFIED BY %s", [PASSWORD])
            admin.cursor().execute("GRANT ALL ON *.* TO me WITH GRANT OPTION")
        return as_me(url)

    def listing(self, shop):
        with mysql.connect(shop.direct_url) as connection, connection.cursor() as cursor:
            queries = ("SHOW DATABASES", "SHOW TABLES", "SELECT user FROM mysql.user")
            return [(cursor.execute(query), cursor.fetchall()) for query in queries]


class Redis(redis.Redis):
    diversion = "db={shop}"

    def secure(self, url):
        with redis.connect(url) as admin:
            admin.config_set("requirepass", PASSWORD)
        return urls.with_credentials(url, "", PASSWORD)

    def listing(self, shop):
        with redis.connect(shop.direct_url) as client:
            return {name: about["keys"] for name, about in client.info("keyspace").items()}


class Mongo(mongo.Mongo):
    diversion = "authSource=admin&replicaSet=rig"

    def setup(self, site):
        return ["sh", "-c", f"umask 077; echo abcdefgh > {site.data}/key"]

    def command(self, site):
        return [*super().command(site), f"--keyFile={site.data}/key"]

    def secure(self, url):
        with mongo.connect(url) as client:
            client.admin.command("createUser", "me", pwd=PASSWORD, roles=["root"])
        return as_me(url)

    def listing(self, shop):
        with mongo.connect(shop.direct_url) as client:
            users = client.admin.system.users.distinct("user")
            collections = client.get_database().list_collection_names()
            return client.list_database_names(), collections, users


class Cassandra(cassandra.Cassandra):
    diversion = "keyspace={shop}"

    def files(self, site):
        files = super().files(site)
        settings = json.loads(files["cassandra.yaml"])
        settings |= {"authenticator": "PasswordAuthenticator", "authorizer": "CassandraAuthorizer"}
        return files | {"cassandra.yaml": json.dumps(settings)}

    def url(self, site):
        return urls.with_credentials(super().url(site), "cassandra", "cassandra")

    def secure(self, url):
        session = cassandra.connect(url)
        with session.cluster:
            create = "CREATE ROLE me WITH LOGIN = true AND SUPERUSER = true AND PASSWORD = %s"
            session.execute(create, [PASSWORD])
        return as_me(url)

    def listing(self, shop):
        session = cassandra.connect(shop.direct_url)
        with session.cluster:
            tables = "SELECT keyspace_name, table_name FROM system_schema.tables"
            return [session.execute(query).all() for query in (tables, "LIST ROLES")]


class S3(s3.S3):
    diversion = "bucket={shop}"

    def environment(self, site):
        return super().environment(site) | {"MINIO_ROOT_PASSWORD": PASSWORD}

    def url(self, site):
        return urls.with_credentials(super().url(site), "rig", PASSWORD)

    def secure(self, url):
        return url

    def listing(self, shop):
        with closing(s3.connect(shop.direct_url, **shop.options)) as client:
            return [bucket["Name"] for bucket in client.list_buckets()["Buckets"]]


class Kafka(kafka.Kafka):
    diversion = None

    def secure(self, url):
        return url

    def listing(self, shop):
        from confluent_kafka.admin import AdminClient

        admin = AdminClient(kafka.client_settings(shop.direct_url))
        return sorted(admin.list_topics(timeout=30).topics)


RECIPES = {kind.name: kind() for kind in (Cassandra, Kafka, Mongo, MySQL, Postgres, Redis, S3)}
