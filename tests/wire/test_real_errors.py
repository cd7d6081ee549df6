"""An injected error beside the same one from the real server, with the same state afterwards."""

import threading
from contextlib import ExitStack, contextmanager, suppress

import pymongo
import pytest
import redis as redis_py

from rig.faults.wire import Action
from rig.faults.wire.dialects import _redis_commands as commands


def converse(url, lines, before_last=ExitStack):
    """Send commands, the last of them within `before_last`, and return the kind of each reply."""
    connection = redis_py.ConnectionPool.from_url(url, protocol=2).make_connection()
    connection.connect()

    def say(line):
        connection.send_command(*line.split())
        try:
            return connection.read_response()
        except redis_py.ResponseError as error:
            words = [word for word in str(error).split() if word in ("OOM", "BUSY")]
            return type(error).__name__, *words

    try:
        replies = [say(line) for line in lines[:-1]]
        with before_last():
            replies.append(say(lines[-1]))
        return [*replies, say("EXEC"), say("MGET kept new")]
    finally:
        connection.disconnect()


@contextmanager
def setting(admin, name, value):
    before = admin.config_get(name)[name]
    admin.config_set(name, value)
    try:
        yield
    finally:
        admin.config_set(name, before)


def full(admin):
    return setting(admin, "maxmemory", 1)


@contextmanager
def busy(admin):
    looping = admin.connection_pool.make_connection()
    with setting(admin, "busy-reply-threshold", 1):
        looping.send_command("EVAL", "while true do end", 0)
        with suppress(redis_py.ResponseError):
            while admin.ping():
                pass
        try:
            yield
        finally:
            admin.script_kill()
            with pytest.raises(redis_py.ResponseError, match="killed"):
                looping.read_response()
            looping.disconnect()


@pytest.mark.parametrize(
    ("trouble", "lines"),
    [
        (full, ["SET new 1"]),
        (full, ["MULTI", "DEL kept", "SET new 1"]),
        (full, ["MULTI", "DEL kept", "SET new 1", "EXEC"]),
        (busy, ["DEL kept"]),
        (busy, ["GET kept"]),
        (busy, ["MULTI", "SET new 1", "GET kept"]),
        (busy, ["MULTI", "DEL kept", "EXEC"]),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, list) else value.__name__,
)
def test_redis_refuses_as_a_full_or_a_busy_server_does(redis, tap, trouble, lines):
    if not redis.server.controllable:
        pytest.skip("it reconfigures the server")
    redis.server.gate.seize()
    proxy, url = tap(redis)
    with redis_py.Redis.from_url(redis.direct_url) as admin:
        admin.set("kept", 1)
        real = converse(redis.direct_url, lines, lambda: trouble(admin))
    fault = proxy.arm(f"redis.{lines[-1].split()[0]}", Action.ERROR)
    assert converse(url, lines) == real
    assert fault.fired
    assert real[-1] == [b"1", None]


def test_redis_agrees_with_what_the_proxy_knows_of_its_commands(redis):
    with redis_py.Redis.from_url(redis.direct_url) as client:
        flags = {name.upper(): set(about["flags"]) for name, about in client.command().items()}
    assert {name for name in commands.NEED_MEMORY if "denyoom" not in flags[name]} == set()
    assert {name for name in commands.READS if "write" in flags.get(name, ())} == set()
    allowed = {name for name in flags if "allow_busy" in flags[name]}
    assert allowed - commands.NEVER_REFUSED == set()


def failure(action):
    with pytest.raises(pymongo.errors.OperationFailure) as caught:
        action()
    details = caught.value.details
    return details["code"], details["codeName"], details.get("errorLabels")


def fail_in_a_transaction(url, action):
    """Return the error of the transaction's second step, that of its commit, and the state."""
    with pymongo.MongoClient(url) as client, client.start_session() as session:
        collection = client.get_database().t
        session.start_transaction()
        collection.insert_one({"_id": "new"}, session=session)
        errors = failure(lambda: action(collection, session)), failure(session.commit_transaction)
        # This would wait for the transaction, if that still held its locks.
        with pymongo.timeout(10):
            collection.insert_one({"_id": "new"})
        collection.delete_one({"_id": "new"})
        return errors, list(collection.find())


@pytest.fixture
def direct(mongo):
    with pymongo.MongoClient(mongo.direct_url) as client:
        client.get_database().t.insert_one({"_id": "kept", "n": 0})
        yield client


def test_mongo_conflicts_as_two_transactions_do(mongo, tap, direct):
    def increment(collection, session):
        collection.update_one({"_id": "kept"}, {"$inc": {"n": 1}}, session=session)

    with direct.start_session() as rival:
        rival.start_transaction()
        increment(direct.get_database().t, rival)
        real = fail_in_a_transaction(mongo.direct_url, increment)
    proxy, url = tap(mongo)
    proxy.arm("mongo.update", Action.TRANSIENT_ERROR)
    assert fail_in_a_transaction(url, increment) == real
    assert real[0][0] == (112, "WriteConflict", ["TransientTransactionError"])


def test_mongo_refuses_as_it_does_an_operation_that_is_killed(mongo, tap, direct):
    def read_slowly(collection, session):
        collection.find_one({"$where": "sleep(20000)"}, session=session, comment=mongo.name)

    def kill():
        while not done.is_set():
            for op in direct.admin.command("currentOp", **{"command.comment": mongo.name})[
                "inprog"
            ]:
                direct.admin.command("killOp", op=op["opid"])

    done, killer = threading.Event(), threading.Thread(target=kill)
    killer.start()
    try:
        real = fail_in_a_transaction(mongo.direct_url, read_slowly)
    finally:
        done.set()
        killer.join()
    proxy, url = tap(mongo)
    proxy.arm("mongo.find", Action.ERROR)
    assert fail_in_a_transaction(url, read_slowly) == real


def test_a_refused_get_more_ends_its_cursor(mongo, tap, direct):
    direct.get_database().t.insert_many([{}, {}, {}])
    proxy, url = tap(mongo)
    with pymongo.MongoClient(url) as client, client.start_session() as session:
        database = client.get_database()
        cursor = database.command("find", "t", batchSize=1, session=session)["cursor"]["id"]

        def more():
            database.command("getMore", cursor, collection="t", session=session)

        proxy.arm("mongo.getMore", Action.ERROR)
        assert [failure(more)[1], failure(more)[1]] == ["Interrupted", "CursorNotFound"]
