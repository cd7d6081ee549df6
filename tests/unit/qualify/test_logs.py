"""The lines that a report picks from a pipeline's log."""

import pytest

from rig.qualify.judge import logs

MARK = "[rig] The fault kill strikes."
PYTHON = """\
\x1b[32mINFO\x1b[0m 0 failed so far
Traceback (most recent call last):
  File "app.py", line 9, in handle_error
    raise Poison(error)
    ^^^^^^^^^^^^^^^^^^^
shop.rows.Poison: row 7
ERROR:root:gave up; set the level to DEBUG for more
"""
JAVA = """\
[main] INFO ConnectorConfig values:
\terrors.tolerance = none
[main] ERROR WorkerSinkTask - Task threw
org.apache.kafka.common.KafkaException: commit
\tat org.apache.kafka.ErrorHandler.run(ErrorHandler.java:12)
Caused by: java.sql.SQLException: deadlock
\t... 12 more
"""
CASES = pytest.mark.parametrize(
    ("log", "errors"),
    [(PYTHON, PYTHON.splitlines()[-2:]), (JAVA, [JAVA.splitlines()[n] for n in (2, 3, 5)])],
    ids=["Python", "Java"],
)


@CASES
def test_a_finding_gets_the_errors_since_its_fault_and_no_frames(tmp_path, log, errors):
    (tmp_path / "0.log").write_text(f"{MARK}\nERROR an old one\n{MARK}\n{log}{log}")
    assert logs.errors_after(tmp_path, "kill") == [MARK, *errors]


@CASES
@pytest.mark.parametrize("chatter", ["INFO closing", "closing"])
def test_the_tail_has_the_error_however_much_follows_it(tmp_path, log, errors, chatter):
    (tmp_path / "0.log").write_text(log + f"{chatter}\n" * 500)
    tail = logs.tail(tmp_path).splitlines()
    assert {*errors} <= {*tail}
    assert len(tail) < 30


def test_a_log_without_errors_gives_a_finding_none_and_still_has_a_tail(tmp_path):
    (tmp_path / "0.log").write_text("INFO up\n")
    assert (logs.errors_after(tmp_path, "kill"), logs.tail(tmp_path)) == ([], "INFO up")
