"""The suites let a connector refuse awkward text. The built-in ones must take it, even in names."""

from rig import Context, Record
from rig.connector import Entry
from rig.contracts.outputs import tally

NAME = "It's \"<b>`{a}` 1%s\\ \x1b[2J+日本語 עברית"
TEXTS = [NAME, "'); DROP TABLE output; --", "</td><script>&amp;", "\x1b]0;\x07\r\n", "$ne.🦆"]
RECORDS = [Record(text, text[::-1]) for text in TEXTS]


class AwkwardSink:
    def test_awkward_job_and_records(self, sink):
        sink = sink.sibling(Context(sink.context.job + NAME))
        sink.write(RECORDS)
        sink.checkpoint()
        sink.restart()
        sink.verify()
        assert tally(sink.read()).keys() == tally(RECORDS).keys()


class AwkwardSource:
    def test_awkward_records(self, source):
        for record in RECORDS:
            source.feed([record])
            source.open()
            source.drain()
            source.checkpoint()
        assert set(RECORDS) <= set(source.seen)


class AwkwardCheckpointStore:
    def test_awkward_keys(self, store):
        for offset, text in enumerate(TEXTS, 1):
            store.save(text, NAME, offset)
        assert [store.load(text, NAME) for text in TEXTS] == [1, 2, 3, 4, 5]


class AwkwardJournal:
    def test_awkward_entries(self, subject):
        subject.append(entries := [Entry(record.key, record.value) for record in RECORDS])
        journal = subject.create()
        assert list(journal.replay(0)) == entries
        assert [journal.position(entry) for entry in entries] == [1, 2, 3, 4, 5]
