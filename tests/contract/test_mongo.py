import pytest

from rig.adapters.mongo import MongoSink, MongoUpsertSink, read_collection, read_upserts
from rig.contracts import AtLeastOnceContract, UpsertContract
from tests.contract.awkward import (
    NAME,
    AwkwardSink,
)
from tests.contract.support import sink_subject


class TestMongoSink(AtLeastOnceContract, AwkwardSink):
    capabilities = MongoSink.capabilities

    @pytest.fixture
    def subject(self, mongo):
        return sink_subject(MongoSink, read_collection, mongo, NAME)


class TestMongoUpsertSink(UpsertContract, AwkwardSink):
    capabilities = MongoUpsertSink.capabilities

    @pytest.fixture
    def subject(self, mongo):
        return sink_subject(MongoUpsertSink, read_upserts, mongo, NAME)


def test_upsert_suite_refuses_the_inserting_sink(pytester):
    pytester.makepyfile("""
        import pytest
        from rig.adapters.mongo import MongoSink
        from rig.contracts import SinkSubject, UpsertContract

        class TestOverreach(UpsertContract):
            capabilities = MongoSink.capabilities

            @pytest.fixture
            def subject(self):
                return SinkSubject(MongoSink, list)
    """)
    result = pytester.runpytest_subprocess()
    assert result.parseoutcomes()["failed"] == 1
    assert "passed" not in result.parseoutcomes()
    result.stdout.fnmatch_lines(["*claims at-least-once, and this suite is for effectively-once*"])
