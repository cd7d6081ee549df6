from functools import partial

import pytest

from rig.adapters.mysql import (
    MySQLCheckpointStore,
    MySQLSink,
    MySQLUpsertSink,
    read_table,
    read_upserts,
)
from rig.contracts import (
    CheckpointStoreContract,
    CheckpointStoreSubject,
    SinkContract,
    UpsertContract,
)
from tests.contract.support import sink_subject

TABLE = "My `table` 100%s"


class TestMySQLSink(SinkContract):
    capabilities = MySQLSink.capabilities

    @pytest.fixture
    def subject(self, mysql):
        return sink_subject(MySQLSink, read_table, mysql, TABLE)


class TestMySQLUpsertSink(UpsertContract):
    capabilities = MySQLUpsertSink.capabilities

    @pytest.fixture
    def subject(self, mysql):
        return sink_subject(MySQLUpsertSink, read_upserts, mysql, TABLE)


class TestMySQLCheckpointStore(CheckpointStoreContract):
    @pytest.fixture
    def subject(self, mysql):
        return CheckpointStoreSubject(partial(MySQLCheckpointStore, mysql.url))
