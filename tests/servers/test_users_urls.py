"""However a user's URL or environment names a place, a namespace is the one that the rig made."""

from contextlib import ExitStack
from dataclasses import replace

import psycopg
import pytest
from redis import AuthenticationError

from rig.servers import Pool, ServerError, Unavailable, as_argument, subject_environment, urls
from rig.servers.passwords import is_throwaway
from rig.servers.recipes import mysql as mysql_recipe
from rig.servers.recipes import postgres as postgres_recipe
from rig.servers.recipes import redis as redis_recipe
from rig.servers.server import url_variable
from tests.servers.notes import notes

PASSWORD = "b\\a'c\"ké 7"


@pytest.fixture
def as_users(monkeypatch):
    """Takes a URL of a server that the test has, and returns that server as a user's."""
    with ExitStack() as cleanup:

        def as_users(store, url, **environment):
            for name, value in {url_variable(store): url, **environment}.items():
                monkeypatch.setenv(name, value)
            return cleanup.enter_context(Pool("url")).server(store)

        yield as_users


@pytest.fixture
def own_redis(redis):
    if not redis.server.controllable:
        pytest.skip("needs a server that the rig starts")
    redis.server.gate.seize()  # These tests look at databases that others could claim.
    return redis


@pytest.fixture
def ungated(monkeypatch, tmp_path):
    """The test holds the gate of the warm servers, which a second pool would wait for."""
    monkeypatch.setenv("RIG_WARM_DIR", str(tmp_path / "none"))


def test_redis_database_in_the_query_is_not_flushed(own_redis, ungated, as_users):
    with redis_recipe.connect(own_redis.direct_url) as shop:
        shop.mset(dict.fromkeys(range(100), "mine"))
        number = shop.client_info()["db"]
        server = as_users("redis", f"redis://{own_redis.host}:{own_redis.port}?db={number}")
        with server.namespace() as namespace:
            assert notes(namespace, add=True) == 1
        assert shop.dbsize() == 100


def test_redis_keys_that_a_user_writes_meanwhile_are_left(own_redis, ungated, as_users):
    server = as_users("redis", own_redis.server.url)
    script = "redis.call('HSET', 'built:' .. ARGV[1], 'a', 1); redis.call('SET', ARGV[2] .. 1, 1)"
    with ExitStack() as lent:
        namespace = lent.enter_context(server.namespace())
        database = urls.with_path(server.url, urls.split(namespace.url).path[1:])
        with redis_recipe.connect(database) as user:
            user.set("session:7", "mine")
        with redis_recipe.connect(namespace.direct_url) as client:
            client.mset({"a": "session:7", "b": 2})
            client.rename("b", "c")
            client.xgroup_create("stream", "group", mkstream=True)
            client.register_script(script)(args=[5, "given:"])
            assert client.get("session:7") == b"mine"
            assert client.dbsize() == 6
        with pytest.warns(UserWarning, match="got 1 keys that the rig did not see written"):
            lent.close()
    with redis_recipe.connect(database) as user:
        assert user.keys() == [b"session:7"]
        user.flushdb()


def test_redis_database_with_a_client_is_not_lent(own_redis, ungated, as_users):
    server = as_users("redis", own_redis.server.url)
    with server.namespace() as namespace:
        first_choice = urls.split(namespace.url).path
    with redis_recipe.connect(urls.with_path(server.url, first_choice[1:])) as application:
        application.ping()
        with server.namespace() as namespace:
            assert urls.split(namespace.url).path != first_choice


def test_redis_password_stays_with_the_rig(own_redis, ungated, as_users):
    with redis_recipe.connect(own_redis.server.url) as admin, ExitStack() as cleanup:
        admin.execute_command("ACL SETUSER", "me", "on", f">{PASSWORD}", "~*", "+@all")
        cleanup.callback(admin.acl_deluser, "me")
        server = as_users("redis", urls.with_credentials(own_redis.server.url, "me", PASSWORD))
        with server.namespace() as namespace:
            assert is_throwaway(urls.credentials(namespace.url)[1])
            with redis_recipe.connect(namespace.url) as client:
                assert client.acl_whoami() == "me"
            with pytest.raises(AuthenticationError):
                redis_recipe.connect(urls.with_credentials(namespace.url, "me", "wrong")).ping()


def ask(url, query):
    with psycopg.connect(url) as connection:
        return connection.execute(query).fetchall()


@pytest.mark.parametrize(
    ("tail", "variables"),
    [
        ("?dbname={shop}", {}),
        ("/postgres?host={host}&port={port}&dbname={shop}", {}),
        ("/{shop}?hostaddr={host}&options=-c%20search_path%3Dsales", {}),
        ("", {"PGDATABASE": "{shop}", "PGHOSTADDR": "{host}", "PGOPTIONS": "-csearch_path=sales"}),
        ("?service=shop", {"PGSERVICEFILE": "{services}"}),
        ("", {"PGSERVICE": "shop", "PGSERVICEFILE": "{services}"}),
    ],
)
def test_postgres_namespace_is_not_the_users_database(
    postgres, as_users, tmp_path, tail, variables
):
    facts = {"shop": postgres.name, "host": postgres.host, "port": postgres.port}
    services = tmp_path / "services"
    services.write_text(
        "[shop]\ndbname={shop}\nhostaddr={host}\noptions=-csearch_path=sales\n".format(**facts)
    )
    variables = {name: text.format(**facts, services=services) for name, text in variables.items()}
    url = f"postgresql://{urls.split(postgres.server.url).netloc}{tail.format(**facts)}"
    with as_users("postgres", url, **variables).namespace() as namespace:
        place = "SELECT current_database(), current_schema(), current_user"
        assert ask(namespace.url, place) == [(namespace.name, "public", namespace.name)]
        # Nothing in it leads around a proxy.
        assert not any(value for _, value in urls.options(namespace.url_via(1)))
        assert notes(namespace, add=True) == 1
    assert notes(postgres) == 0
    with postgres_recipe.connect(postgres.server.url) as admin:
        assert admin.execute("SELECT to_regrole(%s)", [namespace.name]).fetchone() == (None,)


def test_the_environment_does_not_divert_a_namespace_on_the_rigs_own_server(postgres, monkeypatch):
    if not postgres.server.controllable:
        pytest.skip("needs a server that the rig starts")
    diverting = {"PGHOSTADDR": "nowhere", "PGSSLMODE": "require", "PGOPTIONS": "-csearch_path=x"}
    for name, value in diverting.items():
        monkeypatch.setenv(name, value)
    with postgres.server.namespace() as namespace:
        place = "SELECT current_database(), current_schema()"
        assert ask(namespace.url, place) == [(namespace.name, "public")]


@pytest.mark.parametrize("store", ["postgres", "redis"])
def test_a_connection_that_lands_elsewhere_stops_the_rig(store, request):
    """The URL skips `resolve`, and so acts like a pooler that ignores the database asked for."""
    shop = request.getfixturevalue(store)
    notes(shop, add=True)
    option = {"postgres": "dbname", "redis": "db"}[store], urls.split(shop.direct_url).path[1:]
    misleading = replace(shop.server, url=urls.with_options(shop.server.url, [option]), keeper=None)
    with pytest.raises(ServerError, match="ends up in"), misleading.namespace():
        pytest.fail("The namespace was lent.")
    assert notes(shop) == 1


def test_a_login_that_may_create_no_other_stays_off_the_command_line(postgres, as_users):
    user = f"{postgres.name}_me"
    with postgres_recipe.connect(postgres.server.url) as admin, ExitStack() as cleanup:
        password = psycopg.sql.quote(PASSWORD)
        admin.execute(f"CREATE ROLE {user} LOGIN CREATEDB PASSWORD {password}")
        cleanup.callback(admin.execute, f"DROP ROLE {user}")
        admin.execute(f"ALTER ROLE {user} SET search_path = sales")
        server = as_users("postgres", urls.with_credentials(postgres.server.url, user, PASSWORD))
        with server.namespace() as namespace:
            assert notes(namespace, add=True) == 1
            environment = subject_environment([namespace])
            argument = as_argument(environment["RIG_POSTGRES_URL"], environment)
            assert urls.credentials(argument) == (user, "")
            psycopg.connect(argument, password=environment["PGPASSWORD"]).close()


def test_a_mysql_login_that_may_grant_nothing_is_refused_as_an_argument(mysql, as_users):
    user = f"{mysql.name}_me"
    with mysql_recipe.connect(mysql.server.url) as admin, ExitStack() as cleanup:
        cursor = admin.cursor()
        cursor.execute(f"CREATE USER {user} IDENTIFIED BY %s", [PASSWORD])
        cleanup.callback(cursor.execute, f"DROP USER {user}")
        cursor.execute(f"GRANT ALL ON *.* TO {user}")
        server = as_users("mysql", urls.with_credentials(mysql.server.url, user, PASSWORD))
        with server.namespace() as namespace:
            assert notes(namespace, add=True) == 1
            assert not cursor.execute("SELECT 1 FROM mysql.user WHERE user = %s", [namespace.name])
            environment = subject_environment([namespace])
            with pytest.raises(Unavailable, match="`ps` would show your own password"):
                as_argument(environment["RIG_MYSQL_URL"], environment)


@pytest.mark.parametrize(
    ("store", "url", "problem"),
    [
        ("redis", "unix:///absent/redis.sock?db=3", "names a socket"),
        ("mysql", "mysql://me@localhost?unix_socket=/absent", "names a socket"),
        ("mysql", "mysql://me@?port=many", "port is not a number"),
        ("mysql", "mysql://me:12/34abc@127.0.0.1", "percent-encode"),
    ],
)
def test_a_url_that_cannot_serve_is_refused(as_users, store, url, problem):
    with pytest.raises(ServerError, match=problem) as raised:
        as_users(store, url)
    assert "34abc" not in str(raised.value)
