"""Bugs that the rig found in the current releases, each shown again without the rig's proxy.

Each test asserts the defect, so it fails once a release has mended it.
"""

import json
import signal
import subprocess
from pathlib import Path

import psycopg
import pytest
from redis import Redis

from rig.adapters.kafka.readback import read_topic
from rig.waiting import wait_for
from tests.subjects.environments import EXAMPLES, activate, activate_example

pytestmark = pytest.mark.nightly

SCRIPTS = Path(__file__).with_name("findings")
PATIENCE = 90


@pytest.fixture
def install(monkeypatch):
    """Go to an example's folder with its packages, and with these variables set."""

    def install(example, **variables):
        activate_example(monkeypatch, example)
        monkeypatch.chdir(EXAMPLES / example)
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return install


@pytest.fixture
def start():
    processes = []

    def start(*command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        processes.append(subprocess.Popen(command, text=True, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def store(redis):
    with Redis.from_url(redis.direct_url, decode_responses=True) as client:
        yield client


def python(*arguments, check=True, **options):
    command = ["python", *arguments]
    return subprocess.run(command, check=check, text=True, timeout=PATIENCE, **options)


def test_aiokafka_commits_a_transaction_of_which_a_send_was_refused(install, kafka):
    install("aiokafka")
    topic = kafka.topic("out", 2, {"max.message.bytes": "1000"})
    python(SCRIPTS / "aiokafka_transaction.py", kafka.direct_url, topic)
    assert list(read_topic(kafka.direct_url, topic)) == [b"small"]


def test_bytewax_ignores_the_brokers_own_refusal(install, kafka):
    install("bytewax")
    topic = kafka.topic("out", 1, {"max.message.bytes": "1000"})
    python(SCRIPTS / "bytewax_sink.py", kafka.direct_url, topic)
    assert list(read_topic(kafka.direct_url, topic)) == [b"first", b"last"]


@pytest.mark.parametrize(("release", "note"), [("3.28.1", None), ("3.28.2", "keep me")])
def test_quix_dropped_a_column_that_was_null_in_the_first_row(monkeypatch, postgres, release, note):
    activate(monkeypatch, f"quixstreams[postgresql]=={release}")
    python(SCRIPTS / "quix_sink.py", postgres.direct_url)
    with psycopg.connect(postgres.direct_url) as reader:
        rows = reader.execute("SELECT id, note FROM output ORDER BY id").fetchall()
    assert rows == [(1, None), (2, note)]


SLOW_COMMIT = """
CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_sleep(3); RETURN NULL; END';
CREATE CONSTRAINT TRIGGER slow_commit AFTER INSERT ON warehouse_staging.events
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION public.pause();
"""
COMMITTING = (
    "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
)


def test_dlt_cannot_resume_a_load_that_was_killed_in_a_commit(install, start, postgres, tmp_path):
    url = postgres.direct_url
    install(
        "dlt",
        SOURCES__SQL_DATABASE__CREDENTIALS=url.replace("postgresql:", "postgresql+psycopg2:"),
        DESTINATION__POSTGRES__CREDENTIALS=url,
        DLT_DATA_DIR=tmp_path,
        RUNTIME__DLTHUB_TELEMETRY="false",
    )
    with psycopg.connect(url, autocommit=True) as database:
        database.execute("CREATE TABLE events AS SELECT 1 AS id")
        python("load.py")
        database.execute(f"INSERT INTO events VALUES (2); {SLOW_COMMIT}")
        load = start("python", "load.py")
        wait_for(lambda: database.execute(COMMITTING).fetchone(), "the commit", PATIENCE)
        load.kill()
        database.execute("DROP TRIGGER slow_commit ON warehouse_staging.events")
        for _ in range(2):
            retry = python("load.py", check=False, capture_output=True)
            assert retry.returncode
            assert 'violates unique constraint "events__dlt_id_key"' in retry.stderr
        assert database.execute("SELECT id FROM warehouse.events").fetchall() == [(1,)]


def test_dramatiq_acknowledges_a_message_whose_retry_was_not_stored(install, start, redis, store):
    if not redis.server.controllable:
        pytest.skip("the rig will not kill a server of yours")
    install("dramatiq")
    worker = start("python", SCRIPTS / "dramatiq_retry.py", redis.direct_url)
    assert worker.stdout.readline() == "working\n"
    redis.server.kill()
    print(file=worker.stdin, flush=True)
    assert worker.stdout.readline() == "acknowledging\n"
    worker.send_signal(signal.SIGSTOP)
    redis.server.restart()
    assert store.hlen("dramatiq:default.msgs") == 1  # The server has not lost it.
    worker.send_signal(signal.SIGCONT)
    wait_for(lambda: not store.keys("dramatiq:*.msgs"), "every queue to empty", PATIENCE)
    assert not store.exists("saved")


def test_saq_forgets_a_job_if_it_is_stopped_while_it_sweeps(install, start, redis, store):
    install("saq", REDIS_URL=redis.direct_url)
    active, command = "saq:default:active", ("saq", "--quiet", "tasks.settings")
    python("tasks.py", input="first")
    # This is all that a worker has done if it dies just as it takes a job.
    job = store.lmove("saq:default:queued", active)

    sweeper = start(*command)
    wait_for(lambda: not store.exists(active), "the sweep", PATIENCE)
    sweeper.terminate()
    assert sweeper.wait(PATIENCE) == 0

    start(*command)
    python("tasks.py", input="second")
    wait_for(lambda: store.llen("events"), "the second job", PATIENCE)
    assert store.lrange("events", 0, -1) == ["second"]
    assert store.zscore("saq:default:incomplete", job) is None
    assert job not in store.lrange(active, 0, -1) + store.lrange("saq:default:queued", 0, -1)
    assert '"status": "aborting"' in store.get(job)


def test_pathway_checkpoints_rows_that_kafka_does_not_have(install, start, kafka, tmp_path):
    if not kafka.server.controllable:
        pytest.skip("the rig will not kill a server of yours")
    install("pathway")
    topic, folder, state = kafka.topic("out", 1), tmp_path / "in", tmp_path / "state"
    command = "python", SCRIPTS / "pathway_kafka.py", kafka.direct_url, topic, folder, state
    folder.mkdir()

    def add(line):
        (tmp_path / line).write_text(line)
        (tmp_path / line).rename(folder / line)

    def await_delivery(line):
        wait_for(lambda: line.encode() in read_topic(kafka.direct_url, topic), line, PATIENCE)

    def checkpointed_time():
        saved = (json.loads(path.read_text()) for path in state.glob("1-0-[01]"))
        return max((metadata["last_advanced_timestamp"]["At"] for metadata in saved), default=0)

    add("first")
    pipeline = start(*command)
    await_delivery("first")
    kafka.server.kill()
    add("second")
    time_of_second = [int(pipeline.stdout.readline()) for _ in range(2)][-1]
    wait_for(lambda: checkpointed_time() > time_of_second, "a checkpoint", PATIENCE)
    pipeline.kill()
    kafka.server.restart()
    add("third")
    start(*command)
    await_delivery("third")
    assert list(read_topic(kafka.direct_url, topic)) == [b"first", b"third"]
