from contextlib import ExitStack, closing, suppress
from functools import partial

import psycopg
import pytest

from rig import Record
from rig.adapters.postgres import (
    PostgresCheckpointStore,
    PostgresJournal,
    PostgresSink,
    PostgresSource,
    PostgresUpsertSink,
    create_source_table,
    read_table,
    read_upserts,
)
from rig.adapters.postgres.table import Table
from rig.contracts import (
    CheckpointStoreContract,
    CheckpointStoreSubject,
    CursorContract,
    JournalSubject,
    ReplaySourceContract,
    SinkContract,
    SinkSubject,
    SourceContract,
    SourceSubject,
    UpsertContract,
)
from tests.contract.awkward import (
    NAME,
    AwkwardCheckpointStore,
    AwkwardJournal,
    AwkwardSink,
    AwkwardSource,
)
from tests.contract.support import opened, sink_subject


@pytest.fixture
def begin_copy(postgres):
    """Copies rows into a table, and returns the connection with its transaction open."""
    with ExitStack() as connections:

        def begin(target, rows):
            connection = connections.enter_context(psycopg.connect(postgres.direct_url))
            with connection.cursor().copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
            return connection

        yield begin


class TestPostgresSink(SinkContract, AwkwardSink):
    capabilities = PostgresSink.capabilities

    @pytest.fixture
    def subject(self, postgres):
        # It stays connected, for speed. The upsert sink's suite covers `read_table`.
        def read():
            with suppress(psycopg.errors.UndefinedTable):
                return table.execute("SELECT key, value FROM {table}").fetchall()
            return []

        with closing(Table(postgres.direct_url, NAME)) as table:
            yield SinkSubject(partial(PostgresSink, postgres.url, NAME), read)


class TestPostgresUpsertSink(UpsertContract, AwkwardSink):
    capabilities = PostgresUpsertSink.capabilities

    @pytest.fixture
    def subject(self, postgres):
        return sink_subject(PostgresUpsertSink, read_upserts, postgres, NAME)


class TestPostgresSource(SourceContract, AwkwardSource):
    capabilities = PostgresSource.capabilities

    @pytest.fixture
    def subject(self, postgres, begin_copy):
        def begin(records):
            return begin_copy("input (key, value)", [(r.key, r.value) for r in records])

        def write(records):
            with begin(records):
                pass

        def trim():
            with psycopg.connect(postgres.direct_url) as connection:
                connection.execute("DELETE FROM input")

        create_source_table(postgres.direct_url, "input")
        create = partial(PostgresSource, postgres.url, "input")
        return SourceSubject(create, write, begin=begin, trim=trim)


class TestPostgresCheckpointStore(CheckpointStoreContract, AwkwardCheckpointStore):
    @pytest.fixture
    def subject(self, postgres):
        return CheckpointStoreSubject(partial(PostgresCheckpointStore, postgres.url, NAME))


class TestPostgresJournal(ReplaySourceContract, AwkwardJournal):
    @pytest.fixture
    def subject(self, postgres, begin_copy):
        def begin(entries):
            return begin_copy("journal (id, payload)", [(e.id, e.payload) for e in entries])

        journal = PostgresJournal(postgres.direct_url)
        yield JournalSubject(partial(PostgresJournal, postgres.url), journal.append, begin=begin)
        journal.close()


class TestPostgresCursor(CursorContract):
    subject = TestPostgresJournal.subject


def test_two_sinks_of_one_job_keep_apart(postgres):
    with opened(PostgresSink(postgres.url, "one")) as one:
        one.write([Record("a", "1")])
        handle = one.prepare(1)
        with opened(PostgresSink(postgres.url, "other")):
            one.commit(handle)
    assert read_table(postgres.direct_url, "one") == [Record("a", "1")]


def test_refused_batch_does_not_block_an_earlier_commit(postgres):
    with opened(PostgresSink(postgres.url, "out")) as sink:
        sink.write([Record("a", "1")])
        handle = sink.prepare(1)
        sink.write([Record("b", "2"), Record("c", "nul\0")])
        with pytest.raises(psycopg.DataError):
            sink.prepare(2)
        sink.commit(handle)
    assert read_table(postgres.direct_url, "out") == [Record("a", "1")]
