import pytest

from rig.faults.wire import Role, sql
from rig.faults.wire.sql_tokens import MYSQL


@pytest.mark.parametrize(
    ("text", "verb", "role"),
    [
        ("commit;", "COMMIT", Role.COMMIT),
        ("END WORK", "COMMIT", Role.COMMIT),
        ("start transaction", "BEGIN", Role.READ),
        ("COMMIT\nPREPARED 'a'", "COMMIT_PREPARED", Role.COMMIT),
        ("ROLLBACK PREPARED 'a'", "ROLLBACK_PREPARED", Role.WRITE),
        ("rollback to savepoint s", "ROLLBACK_TO", Role.READ),
        ("PREPARE plan AS SELECT 1", "PREPARE", Role.READ),
        ("-- COMMIT;\n /* ; */ (select 1)", "SELECT", Role.READ),
        ("BEGIN; INSERT INTO t VALUES (1); COMMIT", "COMMIT", Role.COMMIT),
        ("INSERT INTO t VALUES ('it''s; COMMIT', '\\', E'\\'; COMMIT')", "INSERT", Role.WRITE),
        ("DO $f$ BEGIN; COMMIT; END $f$", "DO", Role.WRITE),
        ("WITH a AS (SELECT 1) INSERT INTO t TABLE a", "INSERT", Role.WRITE),
        ("WITH a AS (SELECT ') delete' FOR UPDATE) TABLE a", "SELECT", Role.READ),
        ("SET application_name = 'x'", "SET", Role.BACKGROUND),
        (" ; ", "EMPTY", Role.BACKGROUND),
        ("FROBNICATE t", "FROBNICATE", Role.WRITE),
    ],
)
def test_a_text_is_named_by_its_weightiest_statement(text, verb, role):
    assert sql.weightiest(sql.statements(text.encode()))[:2] == (verb, role)


def test_mysql_strings_have_backslash_escapes():
    text = rb"INSERT INTO `a;b` VALUES ('it\'s; COMMIT') # ; COMMIT"
    assert [statement.verb for statement in sql.statements(text, MYSQL)] == ["INSERT"]
