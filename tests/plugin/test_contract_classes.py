"""What the author of a contract class sees, in a project that has no conftest."""

import shlex

import pytest

from rig.contracts import SinkContract

CLASS = """
from functools import partial
import psycopg
import pytest
from rig import Capabilities, CommittingSink, Guarantee
from rig.adapters.postgres import PostgresSink, read_table
from rig.contracts import SinkContract, SinkSubject

class Forgetful(CommittingSink):
    def __init__(self, url, table):
        self.db, self.rows = psycopg.connect(url, autocommit=True), []
    def open(self, context):
        self.db.execute("CREATE TABLE IF NOT EXISTS orders (key text, value text)")
    def write(self, records):
        self.rows += [[r.key, r.value] for r in records]
    def prepare(self, checkpoint):
        rows, self.rows = self.rows, []
        return rows or None
    def commit(self, rows):
        self.db.cursor().executemany("INSERT INTO orders VALUES (%s, %s)", rows)
    def abort(self, rows):
        pass

class NotesItTooLate(Forgetful):
    def open(self, context):
        super().open(context)
        self.db.execute("CREATE TABLE IF NOT EXISTS done (rows text)")
    def commit(self, rows):
        if not self.db.execute("SELECT FROM done WHERE rows = %s", [str(rows)]).rowcount:
            super().commit(rows)
            self.db.execute("INSERT INTO done VALUES (%s)", [str(rows)])

class TestOrders(SinkContract):
    capabilities = Capabilities("orders", Guarantee.{claim})
    known_failures = {known}

    @pytest.fixture
    def subject(self, postgres):
        return SinkSubject(
            partial({sink}, postgres.{url}, "orders"),
            partial(read_table, postgres.direct_url, "orders"),
        )
"""


@pytest.fixture
def run(pytester, server_options, postgres):
    def run(*options, sink="PostgresSink", url="url", claim="EXACTLY_ONCE", known=()):
        source = CLASS.format(sink=sink, url=url, claim=claim, known=dict(known))
        pytester.makepyfile(test_orders=source)
        return pytester.runpytest_subprocess(*options, *server_options)

    return run


def test_failure_names_the_fault_and_a_command_that_repeats_it(run):
    result = run("-k", "kill_after", sink="NotesItTooLate")
    result.assert_outcomes(failed=1)
    story = "orders: killed after the server ran request *; after recovery * duplicated: *"
    result.stdout.fnmatch_lines([story, "Promise: *", "Steps:", "orders *FAIL 0/1"])
    # With CI set, pytest repeats the whole failure in its summary.
    (rerun,) = {line for line in result.outlines if line.startswith("Rerun: pytest")}
    assert "--rig-case=" in rerun
    result.stdout.fnmatch_lines(["sweeps: * run, of * before pruning"])
    run(*shlex.split(rerun)[2:], sink="NotesItTooLate").stdout.fnmatch_lines([story])


def test_case_may_name_a_verb_in_place_of_a_site(run):
    case = "--rig-case=run/kill-after/postgres.INSERT@1"
    result = run("-k", "kill_after", case, sink="NotesItTooLate")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*aim kill-after:postgres.INSERT"])


def test_case_that_does_not_exist_is_no_pass(run):
    run("-k", "kill_after", "--rig-case=run/nothing@1").assert_outcomes(skipped=1)


def test_connector_that_bypasses_the_proxy_gets_no_pass_for_aimed_checks(run):
    result = run("-rs", "-k", "kill_after or invisible_until", url="direct_url")
    result.assert_outcomes(passed=1, skipped=1)
    result.stdout.fnmatch_lines(["*bypasses the proxy*"])
    result.stdout.fnmatch_lines(["orders *PARTIAL 1/2"])


def test_under_claiming_fails_rather_than_skips(run):
    result = run(claim="AT_LEAST_ONCE")
    result.assert_outcomes(failed=1, skipped=len(SinkContract.checks()) - 1)
    result.stdout.fnmatch_lines(["*claims at-least-once, and this suite is for exactly-once*"])


def test_known_failure_is_strict(run):
    known = {"commit_is_idempotent": "it forgets"}
    result = run("-k", "idempotent", sink="Forgetful", known=known)
    result.assert_outcomes(xfailed=1)
    result.stdout.fnmatch_lines(["orders *KNOWN FAIL 0/1"])
    run("-k", "idempotent", known=known).assert_outcomes(failed=1)


def test_replacing_a_check_is_an_error():
    with pytest.raises(TypeError, match="replaces the check test_commit_is_idempotent"):
        type("TestSly", (SinkContract,), {"test_commit_is_idempotent": lambda self: None})


def test_known_failure_must_name_a_check():
    with pytest.raises(TypeError, match="known_failures names 'typo'"):
        type("TestTypo", (SinkContract,), {"known_failures": {"typo": "reason"}})


def test_sink_that_writes_no_file_gets_no_pass_for_a_full_disk(pytester, server_options, postgres):
    source = CLASS.format(sink="PostgresSink", url="direct_url", claim="EXACTLY_ONCE", known={})
    # With no server fixture, the rig cannot tell beforehand that the output is not local.
    source = source.replace("self, postgres", "self")
    pytester.makepyfile(source.replace("postgres.direct_url", repr(postgres.direct_url)))
    result = pytester.runpytest_subprocess("-rs", "-k", "test_full_disk", *server_options)
    result.assert_outcomes(skipped=1)
    result.stdout.fnmatch_lines(["*without filling a local file*"])
