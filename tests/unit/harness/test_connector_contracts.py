"""The test connectors keep what they claim."""

from functools import partial

import pytest

from rig.contracts import (
    AtLeastOnceContract,
    SinkContract,
    SinkSubject,
    SourceContract,
    SourceSubject,
)
from rig.harness import CollectSink, FailingSink, InjectedFailure, TestSource, TransactionalTestSink
from rig.harness.ledger import Ledger


def scripted(path):
    return TestSource(record for batch in Ledger(path).entries() for record in batch)


class TestScriptedSource(SourceContract):
    capabilities = TestSource.capabilities

    @pytest.fixture
    def subject(self, tmp_path):
        script = tmp_path / "script"
        return SourceSubject(partial(scripted, script), Ledger(script).append)


class TestTransactionalSink(SinkContract):
    capabilities = TransactionalTestSink.capabilities

    @pytest.fixture
    def subject(self, tmp_path):
        create = partial(TransactionalTestSink, tmp_path / "ledger")
        reader = create()
        return SinkSubject(
            create, lambda: reader.committed_values, leftovers=lambda: reader.pending_checkpoints
        )


class TestCollectSink(AtLeastOnceContract):
    capabilities = CollectSink.capabilities

    @pytest.fixture
    def subject(self, tmp_path):
        create = partial(CollectSink, tmp_path / "ledger")
        return SinkSubject(create, lambda: create().values)


class TestFailingSinkThatHasFailed(AtLeastOnceContract):
    capabilities = FailingSink.capabilities

    @pytest.fixture
    def subject(self, tmp_path):
        create = partial(FailingSink, 0, tmp_path / "ledger")
        with pytest.raises(InjectedFailure):
            create().write(["the record that it fails on"])
        return SinkSubject(create, lambda: create().values)
