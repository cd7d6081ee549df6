import psycopg
import pytest

from rig.faults.wire import Action
from tests.wire.log import story

INSERT = "INSERT INTO t VALUES (%s)"


@pytest.fixture
def direct(postgres):
    with psycopg.connect(postgres.direct_url, autocommit=True) as connection:
        connection.execute("CREATE TABLE t (k int PRIMARY KEY)")
        yield connection


@pytest.fixture
def wire(postgres, direct, tap):
    proxy, url = tap(postgres)
    connection = psycopg.connect(url)
    yield proxy, connection
    connection.close()


def keys(direct):
    return [key for (key,) in direct.execute("SELECT k FROM t ORDER BY k")]


def copy(connection, rows, table="t"):
    with connection.cursor().copy(f"COPY {table} FROM STDIN") as stream:
        for row in rows:
            stream.write_row([row])


def test_simple_prepared_pipelined_and_copied_statements_have_their_verbs(wire, direct):
    proxy, connection = wire
    connection.execute("/* first; */ insert into t values (0)")
    connection.execute(INSERT, [1], prepare=True)
    connection.cursor().executemany(INSERT, [[2], [3]])
    copy(connection, range(4, 50_000))
    with connection.cursor().copy("COPY t TO STDOUT") as stream:
        assert sum(1 for _ in stream.rows()) == 50_000
    assert len(connection.execute("SELECT k, repeat('x', 50) FROM t").fetchall()) == 50_000
    connection.commit()
    connection.autocommit = True
    connection.execute("WITH gone AS (DELETE FROM t RETURNING k) SELECT count(*) FROM gone")
    assert story(proxy) == (
        "BEGIN INSERT+ INSERT+ INSERT+ INSERT+ COPY+ CopyDone+ COPY_TO SELECT COMMIT! DELETE!"
    )


def test_two_phase_commit_can_be_cut_between_the_act_and_the_reply(wire, direct, postgres):
    proxy, connection = wire
    connection.tpc_begin(postgres.name)
    connection.execute(INSERT, [1])
    connection.tpc_prepare()
    fault = proxy.arm("postgres.COMMIT_PREPARED", Action.DROP_REPLY)
    with pytest.raises(psycopg.OperationalError):
        connection.tpc_commit()
    assert fault.fired
    assert keys(direct) == [1]
    assert story(proxy) == "BEGIN INSERT+ PREPARE_TRANSACTION! COMMIT_PREPARED!"
    assert str(fault) == (
        "disconnected after the server ran request 4 (postgres.COMMIT_PREPARED), before its reply"
    )


@pytest.mark.parametrize(
    ("name", "nth", "action", "landed"),
    [
        ("INSERT", 2, Action.DROP_REPLY, []),
        ("COMMIT", 1, Action.DROP_REQUEST, []),
        ("COMMIT", 1, Action.DROP_REPLY, [1, 2, 3]),
        ("INSERT", 2, Action.ERROR, []),
        ("COMMIT", 1, Action.ERROR, []),
    ],
)
def test_a_statement_inside_a_pipeline_can_be_aimed_at(wire, direct, name, nth, action, landed):
    proxy, connection = wire
    fault = proxy.arm(f"postgres.{name}", action, nth)

    def write():
        with connection.pipeline():
            for key in (1, 2, 3):
                connection.execute(INSERT, [key])
            connection.commit()

    with pytest.raises(psycopg.Error):
        write()
    assert fault.fired, fault
    proxy.settle()
    assert keys(direct) == landed


@pytest.mark.parametrize(
    ("name", "action", "landed"),
    [
        ("COPY", Action.DROP_REPLY, []),
        ("COPY", Action.ERROR, []),
        ("CopyDone", Action.ERROR, []),
        ("CopyDone", Action.DROP_REQUEST, []),
        ("CopyDone", Action.DROP_REPLY, [1, 2]),
    ],
)
def test_either_end_of_a_copy_can_be_aimed_at(wire, direct, name, action, landed):
    proxy, connection = wire
    connection.autocommit = True
    fault = proxy.arm(f"postgres.{name}", action)
    with pytest.raises(psycopg.OperationalError):
        copy(connection, [1, 2])
    assert fault.fired, fault
    proxy.settle()
    assert keys(direct) == landed


def test_replies_still_match_after_errors_in_copies_and_pipelines(wire, direct):
    proxy, connection = wire
    connection.autocommit = True
    with pytest.raises(psycopg.errors.UndefinedTable):
        copy(connection, [1], table="absent")
    with pytest.raises(psycopg.errors.InvalidTextRepresentation):
        copy(connection, ["no number", *range(100_000)])
    with pytest.raises(psycopg.errors.UniqueViolation):
        connection.cursor().executemany(INSERT, [[1], [1], [2]])
    fault = proxy.arm("postgres.INSERT", Action.DROP_REPLY)
    with pytest.raises(psycopg.OperationalError):
        connection.execute("INSERT INTO t SELECT %s FROM pg_sleep(0.05)", [7])
    assert fault.fired
    assert keys(direct) == [7]


def test_a_refused_write_dooms_its_transaction_as_a_real_error_does(wire, direct):
    proxy, connection = wire
    connection.execute(INSERT, [1])
    proxy.arm("postgres.INSERT", Action.ERROR)
    with pytest.raises(psycopg.errors.DiskFull):
        connection.execute(INSERT, [2])
    connection.commit()
    assert keys(direct) == []


def test_settle_waits_for_the_work_of_a_client_that_has_gone(wire, direct):
    proxy, connection = wire
    connection.pgconn.send_query(b"SELECT pg_sleep(0.2); INSERT INTO t VALUES (1)")
    backend = connection.info.backend_pid
    connection.close()
    proxy.settle()
    assert keys(direct) == [1]
    assert not direct.execute("SELECT 1 FROM pg_stat_activity WHERE pid = %s", [backend]).fetchall()


def test_settle_says_what_it_waited_for(wire, direct):
    proxy, connection = wire
    with direct.transaction():
        direct.execute("LOCK t")
        connection.pgconn.send_query(b"INSERT INTO t VALUES (1)")
        connection.close()
        with pytest.raises(TimeoutError, match="postgres to answer INSERT on connection 1"):
            proxy.settle(0.5)
