import pytest
from cassandra.protocol import ConfigurationException

from rig.adapters.cassandra import CassandraUpsertSink, reading
from rig.contracts import UpsertContract
from tests.contract.awkward import (
    NAME,
    AwkwardSink,
)
from tests.contract.support import opened, watched_subject


class TestCassandraUpsertSink(UpsertContract, AwkwardSink):
    capabilities = CassandraUpsertSink.capabilities

    @pytest.fixture
    def subject(self, cassandra):
        yield from watched_subject(CassandraUpsertSink, reading, cassandra, "Output")


def test_name_that_no_table_can_have_is_refused(cassandra):
    with (
        pytest.raises(ConfigurationException, match="Table name must not"),
        opened(CassandraUpsertSink(cassandra.url, NAME)),
    ):
        pass
