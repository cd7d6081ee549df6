"""No check assumes the built-in connectors' design: these others pass every one."""

import pytest

from tests.zoo import correct_sinks as sinks
from tests.zoo import correct_sources as sources
from tests.zoo import correct_spoolers as spoolers
from tests.zoo.broken_spoolers import RewritesItsSpoolInPlace
from tests.zoo.specimen import contract_for

TestStagingTableSink = pytest.mark.nightly(contract_for(sinks.StagingTableSink))
TestLedgerSink = pytest.mark.nightly(contract_for(sinks.LedgerSink))
TestHeartbeatSink = pytest.mark.nightly(contract_for(sinks.HeartbeatSink))
TestRenameSink = contract_for(sinks.RenameSink)
TestAppendSink = pytest.mark.nightly(contract_for(sinks.AppendSink))
TestLazySink = pytest.mark.nightly(contract_for(sinks.LazySink))
TestRetryingSink = pytest.mark.nightly(contract_for(sinks.RetryingSink))
TestLogSink = pytest.mark.nightly(contract_for(sinks.LogSink))
TestAsyncLogSink = contract_for(sinks.AsyncLogSink)
TestEagerSink = contract_for(sinks.EagerSink)
TestPlainUpsertSink = pytest.mark.nightly(contract_for(sinks.PlainUpsertSink))
TestSpoolingSink = pytest.mark.nightly(contract_for(spoolers.SpoolingSink))
TestSpillingSink = pytest.mark.nightly(contract_for(spoolers.SpillingSink))
TestDownloadingSource = pytest.mark.nightly(contract_for(spoolers.DownloadingSource))
TestSpoolSource = contract_for(sources.SpoolSource)
TestTailSource = contract_for(sources.TailSource)
TestLiveSource = contract_for(sources.LiveSource)
TestTableSource = contract_for(sources.TableSource)
TestPatientSource = pytest.mark.nightly(contract_for(sources.PatientSource))
TestDictStore = contract_for(sources.DictStore)
TestAsyncStore = contract_for(sources.AsyncStore)
TestAsyncJournal = contract_for(sources.AsyncJournal)
TestListJournal = contract_for(sources.ListJournal)
TestListCursor = contract_for(sources.ListCursor)

# Its flaw lies between two file calls, where no other check can reach.
TestRewritesItsSpoolInPlace = pytest.mark.nightly(
    contract_for(
        RewritesItsSpoolInPlace,
        known_failures=dict.fromkeys(
            ["kill_at_each_file_call", "each_file_call_refused", "each_file_write_cut_short"],
            "it rewrites its spool in place",
        ),
    )
)
