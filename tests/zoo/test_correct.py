"""No check assumes the built-in connectors' design: these others pass every one."""

import pytest

from tests.zoo import correct_sinks as sinks
from tests.zoo import correct_sources as sources
from tests.zoo.specimen import contract_for

TestStagingTableSink = contract_for(sinks.StagingTableSink)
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
