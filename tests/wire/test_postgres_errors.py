"""An injected error beside a real one: the same replies, status and rows afterwards."""

import socket
import struct
from contextlib import closing

import psycopg
import pytest

from rig.faults.wire import Action

# A trigger fails an insert of 1 at once, and an insert of 2 at the commit, if `failing` has a row.
SCHEMA = """
CREATE TABLE t (k int); CREATE TABLE failing (code text);
CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ DECLARE c text; BEGIN
    FOR c IN SELECT code FROM failing LOOP RAISE USING errcode = c; END LOOP; RETURN NULL; END $$;
CREATE TRIGGER at_once AFTER INSERT ON t FOR EACH ROW WHEN (new.k = 1) EXECUTE FUNCTION fail();
CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON t INITIALLY DEFERRED
    FOR EACH ROW WHEN (new.k = 2) EXECUTE FUNCTION fail()
"""


def message(kind, body=b""):
    return kind + struct.pack("!i", len(body) + 4) + body


def query(text):
    return message(b"Q", text.encode() + b"\0")


def execute(text):
    parse = message(b"P", b"\0" + text.encode() + bytes(3))
    return parse + message(b"B", bytes(8)) + message(b"E", bytes(5))


SYNC, FLUSH = message(b"S"), message(b"H")
ONE, TWO, THREE = (f"INSERT INTO t VALUES ({key})" for key in (1, 2, 3))


@pytest.fixture
def direct(postgres):
    with psycopg.connect(postgres.direct_url, autocommit=True) as connection:
        connection.execute(SCHEMA)
        yield connection


def transcript(url, turns, direct):
    """Send each turn on a connection that psycopg opened. Return the replies and the rows."""
    seen = []
    with (
        closing(psycopg.connect(url, sslmode="disable")) as connection,
        socket.fromfd(connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as raw,
    ):
        raw.settimeout(30)
        with raw.makefile("rb") as replies:
            for turn in [*turns, query(THREE), query("COMMIT")]:
                raw.sendall(turn)
                kind = b""
                while kind != b"Z":
                    kind, length = struct.unpack("!ci", replies.read(5))
                    body = replies.read(length - 4)
                    codes = [field for field in body.split(b"\0") if field.startswith(b"C")]
                    seen.append((kind, codes if kind in b"EN" else body))
    return seen, sorted(direct.execute("DELETE FROM t RETURNING k"))


@pytest.mark.parametrize(
    ("action", "code"), [(Action.ERROR, "53100"), (Action.TRANSIENT_ERROR, "40001")]
)
@pytest.mark.parametrize(
    ("name", "turns"),
    [
        ("INSERT", [query(ONE)]),
        ("INSERT", [query(f"BEGIN; {ONE}")]),
        ("INSERT", [query(f"BEGIN; SAVEPOINT s; {ONE}; {THREE}"), query("ROLLBACK TO s")]),
        ("INSERT", [execute("BEGIN") + execute(ONE) + execute("COMMIT") + SYNC]),
        ("INSERT", [execute(ONE) + execute(THREE) + SYNC]),
        ("COMMIT", [query(f"BEGIN; {TWO}"), query("COMMIT")]),
        ("COMMIT", [query(f"BEGIN; {TWO}; COMMIT; {THREE}")]),
        ("COMMIT", [query(f"BEGIN; {TWO}"), execute("COMMIT") + SYNC]),
        ("COMMIT", [execute("BEGIN") + execute(TWO) + execute("COMMIT") + execute(THREE) + SYNC]),
        ("PREPARE_TRANSACTION", [query(f"BEGIN; {TWO}"), query("PREPARE TRANSACTION 'x'")]),
        ("Sync", [execute(TWO) + FLUSH + SYNC]),
    ],
)
def test_a_refusal_matches_a_statement_that_fails(postgres, direct, tap, name, turns, action, code):
    proxy, url = tap(postgres)
    fault = proxy.arm(f"postgres.{name}", action)
    injected = transcript(url, turns, direct)
    direct.execute("INSERT INTO failing VALUES (%s)", [code])
    assert fault.fired
    assert injected == transcript(postgres.direct_url, turns, direct)


def test_a_serialisation_failure_matches_a_real_one(postgres, direct, tap):
    proxy, url = tap(postgres)
    direct.execute(THREE)

    def outcome(provoke):
        with closing(psycopg.connect(url)) as connection:
            connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            connection.execute(TWO)
            provoke()
            with pytest.raises(psycopg.Error) as raised:
                connection.execute("UPDATE t SET k = 3 WHERE k = %s", [3])
            status = connection.info.transaction_status.name
            connection.commit()
            return raised.value.sqlstate, status, connection.execute("TABLE t").fetchall()

    real = outcome(lambda: direct.execute("UPDATE t SET k = 3"))
    assert outcome(lambda: proxy.arm("postgres.UPDATE", Action.TRANSIENT_ERROR)) == real
    assert real == ("40001", "INERROR", [(3,)])


def test_a_refused_read_matches_a_statement_timeout(postgres, direct, tap):
    proxy, url = tap(postgres)
    turns = [
        query(f"BEGIN; {THREE}"),
        query("SET LOCAL statement_timeout = 200; SELECT FROM failing"),
    ]
    proxy.arm("postgres.SELECT/failing", Action.ERROR)
    injected = transcript(url, turns, direct)
    with psycopg.connect(postgres.direct_url) as holder:
        holder.execute("LOCK failing")
        assert injected == transcript(postgres.direct_url, turns, direct)
    assert (b"E", [b"C57014"]) in injected[0]
