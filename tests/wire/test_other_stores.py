"""What is particular to MySQL, Redis, S3, MongoDB and Cassandra."""

import pymongo
import pymysql
import pytest
import redis as redis_py

from rig.faults.wire import Action
from rig.servers.recipes import cassandra as cassandra_recipe
from rig.servers.recipes import mysql as mysql_recipe
from rig.servers.recipes import s3 as s3_recipe
from tests.wire.log import story


def test_mysql_xa_large_packets_and_several_results(mysql, tap):
    proxy, url = tap(mysql)
    several = pymysql.constants.CLIENT.MULTI_STATEMENTS
    connection = mysql_recipe.connect(url, autocommit=True, client_flag=several)
    cursor = connection.cursor()
    cursor.execute("CREATE TABLE t (v longtext)")
    large = "it's; COMMIT " * 1_400_000  # More than one packet holds.
    cursor.execute("XA START %s", [mysql.name])
    cursor.execute("INSERT INTO t VALUES (%s)", [large])
    for step in ("END", "PREPARE", "COMMIT"):
        cursor.execute(f"XA {step} %s", [mysql.name])
    cursor.execute("SELECT v FROM t; SELECT ''")
    assert cursor.fetchall() == ((large,),)
    assert cursor.nextset()
    with pytest.raises(pymysql.ProgrammingError):
        cursor.execute("SELECT * FROM absent")
    fault = proxy.arm("mysql.DELETE", Action.DROP_REPLY)
    with pytest.raises(pymysql.OperationalError):
        cursor.execute("DELETE FROM t WHERE NOT SLEEP(0.05)")
    assert fault.fired
    with mysql_recipe.connect(mysql.direct_url) as direct:
        assert direct.cursor().execute("SELECT 1 FROM t") == 0
    assert story(proxy) == (
        "CREATE! XA_START INSERT+ XA_END XA_PREPARE! XA_COMMIT! SELECT SELECT DELETE!"
    )


@pytest.mark.parametrize("protocol", [2, 3])
def test_redis_pipelines_and_nested_replies(redis, tap, protocol):
    proxy, url = tap(redis)
    with redis_py.Redis.from_url(url, protocol=protocol) as client:
        client.pipeline().xadd("s", {"a": "\r\n" * 200_000}).hset("h", "a", 1).execute()
        assert len(client.xrange("s")[0][1][b"a"]) == 400_000
        assert client.hgetall("h") == {b"a": b"1"}
        assert client.get("absent") is None
        proxy.arm("redis.INCRBY", Action.ERROR, nth=2)
        pipeline = client.pipeline(transaction=False).incr("n").incr("n").incr("n")
        first, second, third = pipeline.execute(raise_on_error=False)
        assert (first, type(second), third) == (1, redis_py.OutOfMemoryError, 2)
    assert story(proxy) == "MULTI XADD+ HSET+ EXEC! XRANGE HGETALL GET INCRBY! INCRBY! INCRBY!"


def test_redis_does_not_serve_a_blocked_client_that_has_gone(redis, tap):
    proxy, url = tap(redis)
    connection = redis_py.ConnectionPool.from_url(url).make_connection()
    connection.send_command("BLPOP", "queue", 0)
    connection.disconnect()
    proxy.settle()
    with redis_py.Redis.from_url(redis.direct_url) as direct:
        direct.ping()
        direct.rpush("queue", "job")
        assert direct.llen("queue") == 1


def test_s3_multipart_upload(s3, tap):
    proxy, url = tap(s3)
    client = s3_recipe.connect(url, **s3.options)
    where = {"Bucket": s3.bucket, "Key": "a b/c?d"}
    body = bytes(range(256)) * 24_000
    upload = {**where, "UploadId": client.create_multipart_upload(**where)["UploadId"]}
    part = client.upload_part(**upload, PartNumber=1, Body=body)
    client.list_multipart_uploads(Bucket=s3.bucket)
    client.list_parts(**upload)
    parts = [{"PartNumber": 1, "ETag": part["ETag"]}]
    client.complete_multipart_upload(**upload, MultipartUpload={"Parts": parts})
    assert client.head_object(**where)["ContentLength"] == len(body)
    assert client.get_object(**where)["Body"].read() == body
    client.copy_object(Bucket=s3.bucket, Key="copy", CopySource=where)
    client.delete_object(**where)
    client.delete_objects(Bucket=s3.bucket, Delete={"Objects": [{"Key": "copy"}]})
    assert client.list_objects_v2(Bucket=s3.bucket)["KeyCount"] == 0
    assert story(proxy) == (
        "CreateMultipartUpload+ UploadPart+ ListMultipartUploads ListParts "
        "CompleteMultipartUpload! HeadObject GetObject CopyObject! DeleteObject! DeleteObjects! "
        "ListObjectsV2"
    )


def test_mongo_stays_on_the_proxy_after_discovering_the_replica_set(mongo, tap):
    proxy, url = tap(mongo)
    with pymongo.MongoClient(url.replace("directConnection=true", "directConnection=false")) as c:
        collection = c.get_database().t
        collection.insert_one({"k": 0})

        def write(key):
            with c.start_session() as session, session.start_transaction():
                collection.insert_one({"k": key}, session=session)

        write(1)
        proxy.arm("mongo.commitTransaction", Action.ERROR)
        with pytest.raises(pymongo.errors.OperationFailure, match="on purpose"):
            write(2)
        assert collection.distinct("k") == [0, 1]
        assert c.nodes == {("127.0.0.1", proxy.port)}
    assert story(proxy) == (
        "insert! insert+ commitTransaction! insert+ commitTransaction! distinct"
    )


@pytest.mark.parametrize("name", ["insert", "commitTransaction"])
def test_mongos_driver_runs_a_transaction_again_after_a_transient_error(mongo, tap, name):
    proxy, url = tap(mongo)
    with pymongo.MongoClient(url) as client, client.start_session() as session:
        collection = client.get_database().t
        fault = proxy.arm(f"mongo.{name}", Action.TRANSIENT_ERROR)
        session.with_transaction(lambda _: collection.insert_one({"k": 1}, session=session))
        assert fault.fired
        assert (proxy.counts["mongo.insert"], collection.count_documents({})) == (2, 1)


@pytest.mark.parametrize("settings", [{}, {"protocol_version": 4}], ids=["negotiated", "v4"])
def test_cassandra_with_the_drivers_own_defaults(cassandra, tap, settings):
    from cassandra import Unauthorized
    from cassandra.cluster import Cluster
    from cassandra.concurrent import execute_concurrent_with_args
    from cassandra.query import BatchStatement

    direct = cassandra_recipe.connect(cassandra.direct_url)
    with direct.cluster:
        direct.execute("CREATE TABLE t (k int PRIMARY KEY, v text)")
    proxy, _ = tap(cassandra)
    with Cluster(["127.0.0.1"], proxy.port, **settings) as cluster:
        session = cluster.connect(cassandra.name)
        assert cluster.protocol_version == settings.get("protocol_version", 5)
        insert = session.prepare("INSERT INTO t (k, v) VALUES (?, ?)")
        large = "x" * 300_000  # More than one segment holds.
        session.execute(insert, [0, large])
        session.execute(BatchStatement().add(insert, [1, ""]))
        proxy.arm("cassandra.DELETE", Action.ERROR)
        with pytest.raises(Unauthorized, match="on purpose"):
            session.execute("DELETE FROM t WHERE k = 0")
        assert session.execute("SELECT v FROM t WHERE k = 0", trace=True).one().v == large
        assert story(proxy) == "INSERT! BATCH! DELETE! SELECT"
        execute_concurrent_with_args(session, insert, [(k, "") for k in range(500)])
        assert proxy.counts["cassandra.INSERT"] == 501
        assert [host.endpoint.port for host in cluster.metadata.all_hosts()] == [proxy.port]
