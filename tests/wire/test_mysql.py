"""MySQL's sites, and its injected errors beside real ones."""

import struct
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest
from pymysql.constants import CLIENT, COMMAND

from rig.faults.wire import Action
from rig.servers.recipes.mysql import connect
from tests.wire.log import sites

LOSES = "UPDATE locks SET v = 1 WHERE k = 2"


@pytest.fixture
def direct(mysql):
    with connect(mysql.direct_url, autocommit=True) as connection:
        run(connection, "CREATE TABLE t (k int PRIMARY KEY)", "CREATE TABLE u (k int)")
        run(connection, "CREATE TABLE locks (k int PRIMARY KEY, v int)")
        run(connection, "INSERT INTO locks VALUES (1, 0), (2, 0)")
        yield connection


@pytest.fixture
def wire(mysql, direct, tap):
    proxy, url = tap(mysql)
    with connect(url, autocommit=True, client_flag=CLIENT.MULTI_STATEMENTS) as connection:
        yield proxy, connection


def run(connection, *texts):
    """Return what each statement gave: its rows, or the code of its error."""
    outcomes = []
    for text in texts:
        cursor = connection.cursor()
        try:
            cursor.execute(text)
            outcomes.append(list(cursor.fetchall()))
            while cursor.nextset():
                outcomes.append(list(cursor.fetchall()))
        except pymysql.MySQLError as error:
            outcomes.append(error.args[0])
    return outcomes


def take_keys(direct):
    return run(direct, "SELECT k FROM t", "DELETE FROM t")[0]


@pytest.mark.parametrize(
    ("text", "site"),
    [
        ("COMMIT", "COMMIT/t!"),
        ("SET autocommit = 1", "SET/t!"),
        ("SET NAMES utf8mb4, @@session.autocommit = ON", "SET/t!"),
        ("BEGIN", "BEGIN/t!"),
        ("LOCK TABLES u READ", "LOCK/t!"),
        ("TRUNCATE u", "TRUNCATE/t+u!"),
        ("CREATE TEMPORARY TABLE w (k int)", "CREATE/w%pending"),
        ("SET autocommit = 0; UNLOCK TABLES", "UNLOCK"),
    ],
)
def test_a_request_lasts_exactly_when_the_server_commits_at_it(mysql, wire, direct, text, site):
    proxy, connection = wire
    run(connection, "SET autocommit = 0", f"INSERT INTO {mysql.name}.t VALUES (1)", text)
    assert sites(proxy) == ["INSERT/t%pending", site]
    assert run(direct, "SELECT k FROM t") == [[(1,)] * site.endswith("!")]


def test_xa_statements_are_named_by_their_branch(mysql, wire):
    proxy, connection = wire
    for ending in (["PREPARE {}", "ROLLBACK {}"], ["ROLLBACK {}"], ["COMMIT {} ONE PHASE"]):
        xid = f"'{mysql.name}'"
        run(connection, f"XA START {xid}", "INSERT INTO t VALUES (1)", f"XA END {xid}")
        run(connection, *("XA " + step.format(xid) for step in ending))
    run(connection, "DELETE FROM u")
    within = ("XA_START", "INSERT/t%pending", "XA_END")
    assert [site for site in sites(proxy) if site not in within] == [
        *("XA_PREPARE/t!", "XA_ROLLBACK/t!", "XA_ROLLBACK", "XA_COMMIT/t!", "DELETE/u!")
    ]


def lose_a_real_deadlock(connection, direct, text):
    """The lighter transaction is the victim, whichever of the two closes the circle."""
    run(direct, "BEGIN", "INSERT INTO u VALUES " + ",".join(["(1)"] * 100), LOSES)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(run, direct, "UPDATE locks SET v = 2 WHERE k = 1", "ROLLBACK")
        outcome = run(connection, text)
        waiting.result(30)
    return outcome


@pytest.mark.parametrize("text", [LOSES, f"SELECT 1; {LOSES}; SELECT 2"], ids=["alone", "of-three"])
@pytest.mark.parametrize(
    "script",
    [
        "BEGIN | | INSERT INTO t VALUES (2) | ROLLBACK",
        "XA START {} | | XA ROLLBACK {} | ROLLBACK TO s | INSERT INTO t VALUES (1) | TABLE t"
        " | SELECT 1 | COMMIT | DROP TABLE u | XA ROLLBACK {} | INSERT INTO t VALUES (3)",
        "XA START {} | | XA END {} | XA END {} | XA PREPARE {} | XA ROLLBACK {} | TABLE t",
        "XA START {} | | DELETE FROM t | XA COMMIT {} ONE PHASE | INSERT INTO t VALUES (3)",
        "XA START {} | | XA COMMIT {} ONE PHASE | XA ROLLBACK {} | INSERT INTO t VALUES (3)",
    ],
    ids=["plain", "xa-retry", "xa-prepare", "xa-retry-one-phase", "xa-one-phase"],
)
def test_a_deadlock_matches_a_real_one(mysql, wire, direct, script, text):
    proxy, connection = wire
    begin, _, *afterwards = script.replace("{}", f"'{mysql.name}'").split("|")

    def inject():
        proxy.arm("mysql.UPDATE", Action.TRANSIENT_ERROR)
        return run(connection, text)

    def outcome(lose):
        run(connection, begin, "INSERT INTO t VALUES (1)", "UPDATE locks SET v = 1 WHERE k = 1")
        return lose(), run(connection, *afterwards), take_keys(direct)

    real = outcome(lambda: lose_a_real_deadlock(connection, direct, text))
    assert real[0][-1] == 1213
    assert outcome(inject) == real


@pytest.mark.parametrize(
    ("name", "code", "script"),
    [
        (
            "INSERT/u%pending",
            1021,
            "BEGIN; DO 1; INSERT INTO u VALUES ({}); DO 2 | INSERT INTO t VALUES (1)",
        ),
        ("INSERT/u%pending", 1021, "BEGIN | INSERT INTO t VALUES (1) | INSERT INTO u VALUES ({})"),
        ("CREATE", 1021, "BEGIN | INSERT INTO t VALUES (1) | CREATE TABLE w SELECT {} AS k"),
        ("SELECT", 3024, "BEGIN | INSERT INTO t VALUES (1) | SELECT {} FROM t"),
    ],
)
@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK"])
def test_a_refusal_matches_a_statement_that_fails(wire, direct, name, code, script, end):
    proxy, connection = wire
    real = run(connection, *script.format("absent").split("|"), end), take_keys(direct)
    proxy.arm(f"mysql.{name}", Action.ERROR)
    injected = run(connection, *script.format(1).split("|"), end), take_keys(direct)
    assert injected == ([code if got == 1054 else got for got in real[0]], real[1])
    assert code in injected[0]


@pytest.mark.parametrize("step", ["PREPARE {}", "COMMIT {} ONE PHASE"])
def test_a_branch_whose_prepare_or_only_commit_is_refused_is_gone(mysql, wire, direct, step):
    proxy, connection = wire
    xid = f"'{mysql.name}'"
    run(connection, f"XA START {xid}", "INSERT INTO t VALUES (1)", f"XA END {xid}")
    proxy.arm("*", Action.ERROR)
    assert run(connection, "XA " + step.format(xid), f"XA ROLLBACK {xid}") == [1021, 1397]
    assert take_keys(direct) == []


def test_a_prepared_statement_keeps_its_types_through_a_refusal(wire, direct):
    """PyMySQL prepares nothing, so this sends what Connector/J and libmysqlclient do."""
    proxy, connection = wire

    def command(kind, payload, replies=1):
        connection._execute_command(kind, payload)
        return [connection._read_packet().get_all_data() for _ in range(replies)]

    statement = command(COMMAND.COM_STMT_PREPARE, "INSERT INTO t VALUES (?)", 3)[0][1:5]
    head = statement + struct.pack("<BIB", 0, 1, 0)
    proxy.arm("mysql.INSERT/t", Action.ERROR)
    with pytest.raises(pymysql.MySQLError, match="on purpose"):
        command(COMMAND.COM_STMT_EXECUTE, head + struct.pack("<BHi", 1, 3, 6))
    command(COMMAND.COM_STMT_EXECUTE, head + struct.pack("<Bi", 0, 7))
    assert take_keys(direct) == [(7,)]


def test_a_commit_is_seen_behind_query_attributes(mysql, direct, tap):
    proxy, url = tap(mysql)
    with connect(url, autocommit=None, client_flag=1 << 27, defer_connect=True) as connection:
        # Two attributes, a string and a number, with a third that is null between them.
        attributes = b"\3\1\2\1" + b"\xfe\0\1a" + b"\xfe\0\1b" + b"\3\0\1c" + b"\2;'" + bytes(4)
        send = connection._execute_command
        connection._execute_command = lambda kind, text: send(
            kind, attributes + (text if isinstance(text, bytes) else text.encode())
        )
        connection.connect()
        assert run(connection, "BEGIN", "INSERT INTO t VALUES (1)", "COMMIT") == [[], [], []]
    assert sites(proxy) == ["BEGIN", "INSERT/t%pending", "COMMIT/t!"]
