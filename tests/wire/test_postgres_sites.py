import asyncio
from contextlib import closing

import asyncpg
import psycopg
import pytest

from rig.faults.wire import Action
from tests.wire.log import sites

BOTH = "WITH o AS (INSERT INTO b VALUES ($1)) INSERT INTO a VALUES ($1)"


@pytest.fixture
def direct(postgres):
    with psycopg.connect(postgres.direct_url, autocommit=True) as connection:
        connection.execute("CREATE TABLE a (k int PRIMARY KEY); CREATE TABLE b (k int)")
        yield connection


@pytest.fixture
def wire(postgres, direct, tap):
    proxy, url = tap(postgres)
    with closing(psycopg.connect(url, autocommit=True)) as connection:
        yield proxy, connection


def count(direct):
    return direct.execute("SELECT count(*) FROM a").fetchone()[0]


def test_commits_are_named_by_what_the_server_kept(wire, direct):
    proxy, connection = wire
    direct.execute("CREATE FUNCTION put(int) RETURNS void LANGUAGE sql AS 'DELETE FROM b'")
    connection.execute("SELECT put(%s)", [1])
    with connection.transaction():
        connection.execute("INSERT INTO public.a VALUES (1)")
        with connection.transaction(force_rollback=True):
            connection.execute("DELETE FROM b")
    with connection.transaction():
        connection.execute("SELECT max(k) FROM a")
    with connection.transaction(), pytest.raises(psycopg.errors.UniqueViolation):
        connection.execute("INSERT INTO a VALUES (1)")
    with connection.cursor().copy("COPY b FROM STDIN") as rows:
        rows.write_row([1])
    assert [site for site in sites(proxy) if site.endswith("!") or "COMMIT" in site] == [
        *("SELECT/put!", "COMMIT/a!", "COMMIT", "COMMIT", "CopyDone/b!")
    ]


@pytest.mark.parametrize("rows", [1, 3, 20_000])
@pytest.mark.parametrize(
    ("action", "lands"),
    [(Action.DROP_REPLY, True), (Action.DROP_REQUEST, False), (Action.ERROR, False)],
)
def test_a_batch_without_begin_is_one_commit(postgres, direct, tap, rows, action, lands):
    proxy, url = tap(postgres)
    fault = proxy.arm("postgres.INSERT", action)

    async def write():
        connection = await asyncpg.connect(url)
        try:
            await connection.executemany(BOTH, [(key,) for key in range(rows)])
        finally:
            connection.terminate()

    with pytest.raises(asyncpg.PostgresError):
        asyncio.run(write())
    proxy.settle()
    assert fault.fired
    assert sites(proxy) == ["INSERT/a+b!"]
    assert count(direct) == rows * lands


def test_a_batch_whose_results_are_read_first_commits_at_its_sync(wire, direct):
    proxy, connection = wire

    def write():
        with connection.pipeline():
            connection.execute("INSERT INTO a VALUES (1)")
            assert connection.execute("INSERT INTO a VALUES (2) RETURNING k").fetchone() == (2,)

    proxy.arm("postgres.Sync", Action.DROP_REPLY)
    with pytest.raises(psycopg.OperationalError):
        write()
    assert sites(proxy) == ["INSERT/a%pending", "Sync/a!"]
    assert count(direct) == 2
