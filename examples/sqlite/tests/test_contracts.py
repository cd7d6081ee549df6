from functools import partial

import pytest
from rig_sqlite.reader import select
from rig_sqlite.sinks import SQLiteSink, SQLiteUpsertSink

from rig import Record
from rig.contracts import SinkContract, SinkSubject, UpsertContract

TABLE = 'My "table" <b>日本語'


def read(path):
    return [Record(**row) for row in select(path, TABLE, "key, value")]


class TestSQLiteSink(SinkContract):
    capabilities = SQLiteSink.capabilities

    @pytest.fixture
    def subject(self, sqlite):
        return SinkSubject(
            create=partial(SQLiteSink, sqlite.url, TABLE),
            read=partial(read, sqlite.direct_url),
            leftovers=partial(select, sqlite.direct_url, "rig_staged", "DISTINCT name"),
        )


class TestSQLiteUpsertSink(UpsertContract):
    capabilities = SQLiteUpsertSink.capabilities

    @pytest.fixture
    def subject(self, sqlite):
        return SinkSubject(
            create=partial(SQLiteUpsertSink, sqlite.url, TABLE),
            read=lambda: [row for row in read(sqlite.direct_url) if row.value is not None],
        )
