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
from tests.contract.awkward import (
    NAME,
    AwkwardCheckpointStore,
    AwkwardSink,
)
from tests.contract.support import sink_subject


class TestMySQLSink(SinkContract, AwkwardSink):
    capabilities = MySQLSink.capabilities

    @pytest.fixture
    def subject(self, mysql):
        return sink_subject(MySQLSink, read_table, mysql, NAME)


class TestMySQLUpsertSink(UpsertContract, AwkwardSink):
    capabilities = MySQLUpsertSink.capabilities

    @pytest.fixture
    def subject(self, mysql):
        return sink_subject(MySQLUpsertSink, read_upserts, mysql, NAME)


class TestMySQLCheckpointStore(CheckpointStoreContract, AwkwardCheckpointStore):
    @pytest.fixture
    def subject(self, mysql):
        return CheckpointStoreSubject(partial(MySQLCheckpointStore, mysql.url, NAME))
