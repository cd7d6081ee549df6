"""Passwords leave a text however it quotes them, and nothing else does."""

import html
import json
import shlex
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rig.servers import Pool, Unavailable, as_argument, subject_environment
from rig.servers.passwords import redact, throwaway_password


def in_dsn(password):
    return "'" + password.replace("\\", "\\\\").replace("'", "\\'") + "'"


QUOTINGS = [
    str,
    repr,
    ascii,
    json.dumps,
    html.escape,
    shlex.quote,
    quote_plus,
    in_dsn,
    lambda text: repr(text.encode()),
    lambda text: json.dumps(text, ensure_ascii=False),
    lambda text: json.dumps(json.dumps(text)),
    lambda text: repr(in_dsn(text)),
    lambda text: json.dumps(repr(text)),
    lambda text: quote(quote(text, safe=""), safe=""),
    lambda text: text.replace("'", "''"),
    lambda text: text.encode().decode("latin-1"),
]


def url_with(password, user="me"):
    return f"postgresql://{user}:{quote(password, safe='')}@db.example/shop"


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text("\\'\"é😀 /@:%&<+$\n\ta", min_size=1, max_size=6))
@example("\\")
@example("'\"\\é")
def test_a_password_goes_however_it_is_quoted(middle):
    password = f"Zq7{middle}Xk9"
    for quoting in QUOTINGS:
        quoted = quoting(password)
        start, end = quoted[: quoted.index("Zq7")], quoted[quoted.index("Xk9") + 3 :]
        assert redact(f"a {quoted} z", [url_with(password)]) == f"a {start}***{end} z"


@pytest.mark.parametrize(
    ("text", "url", "clean"),
    [
        ("no p@ss1 or p%40ss1", "redis://:p%40ss1@host", "no *** or ***"),
        ("password=secret", "postgresql://host/db?password=secret", "password=***"),
        ("is it a b 7?", "host=db password='a b 7' user=me", "is it ***?"),
        ("mysql://me:a/b#c1@host", "mysql://me:a/b#c1@host", "mysql://me:***@host"),
        ("'me:longsec...ret@host'", "mysql://me:longsecret@host", "'me:***...***@host'"),
        ("so long...retry", "mysql://me:longsecret@host", "so long...retry"),
        ("swordfish, swordfishes", "mysql://me:swordfish@host", "***, swordfishes"),
        ("host:9092", "host:9092", "host:9092"),
    ],
)
def test_redaction(text, url, clean):
    assert redact(text, [url]) == clean


@pytest.mark.parametrize("word", ["postgres", "kill", "to", "3", "shop", "password"])
def test_an_ordinary_word_goes_only_where_a_password_belongs(word, monkeypatch):
    monkeypatch.setenv("RIG_POSTGRES_URL", url_with(word))
    pool = Pool()
    replay = "rig qualify --to postgres --replay kill-after:postgres.COMMIT@3 -- python shop.py"
    for text in (replay, "postgresql://me@db.example/shop", "wrong password for postgres: 3 tries"):
        assert pool.redact(text) == text
    for form in (
        *("postgresql://me:{}@db/shop", "user=me password={} host=db", "PGPASSWORD={}"),
        *("'passwd': '{}',", '\\"password\\":\\"{}\\"', "me:{}@tcp(db)", "('me', '{}')"),
        *("mysql -p{}", "--password {}", "IDENTIFIED BY '{}'"),
    ):
        assert pool.redact(form.format(word)) == form.format("***")


def test_any_pool_removes_throwaway_passwords_and_those_in_drivers_variables(monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "from-the-environment")
    assert Pool().redact(f"{throwaway_password()} from-the-environment") == "*** ***"


def test_a_subject_inherits_nothing_that_leads_to_the_users_servers(monkeypatch):
    withheld = {
        "RIG_POSTGRES_URL": url_with("a b"),
        "DATABASE_URL": url_with("a b"),
        "RIG_KAFKA_URL": "broker:9092",
        **dict.fromkeys(["PGPASSWORD", "PGDATABASE", "PGHOST", "PGHOSTADDR", "PGSERVICE"], "x"),
        **dict.fromkeys(["PGOPTIONS", "MYSQL_PWD", "REDISCLI_AUTH", "CQLSH_HOST"], "x"),
        **dict.fromkeys(["AWS_PROFILE", "AWS_SECRET_ACCESS_KEY", "RIG_PASSWORD"], "x"),
    }
    kept = {"PGP_KEY": "x", "PGTZ": "UTC", "LOOKUP_URL": url_with("another"), "RIG_OTHER": "x"}
    for name, value in (withheld | kept).items():
        monkeypatch.setenv(name, value)
    environment = subject_environment([])
    assert {name: environment[name] for name in withheld | kept if name in environment} == kept


def test_no_users_password_is_fit_for_a_command_line():
    throwaway = url_with(throwaway_password())
    assert as_argument(throwaway, {}) == throwaway
    assert as_argument(url_with("a b"), {"PGPASSWORD": "a b"}) == "postgresql://me@db.example/shop"
    with pytest.raises(Unavailable, match="`ps` would show your own password"):
        as_argument("mysql://me:mine@db/shop", {})
