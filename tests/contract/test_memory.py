import pytest

from rig.adapters.memory import MemoryCheckpointStore, MemoryJournal
from rig.contracts import (
    CheckpointStoreContract,
    CheckpointStoreSubject,
    CursorContract,
    JournalSubject,
    ReplaySourceContract,
)


class TestMemoryCheckpointStore(CheckpointStoreContract):
    @pytest.fixture
    def subject(self):
        store = MemoryCheckpointStore()
        return CheckpointStoreSubject(lambda: store)


class TestMemoryJournal(ReplaySourceContract):
    @pytest.fixture
    def subject(self):
        journal = MemoryJournal()
        return JournalSubject(lambda: journal, journal.append)


class TestMemoryCursor(CursorContract):
    subject = TestMemoryJournal.subject
