import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig import Capabilities, CommittingSink, Context, Guarantee
from rig.connector import Committer, analyse

SOURCE = Capabilities("log", Guarantee.EXACTLY_ONCE, replayable=True)
EXACT = Capabilities("exact", Guarantee.EXACTLY_ONCE)
KEPT_OPEN = Capabilities("kept-open", Guarantee.EXACTLY_ONCE, commit_recoverable=False)
UPSERT = Capabilities("upsert", Guarantee.EFFECTIVELY_ONCE, idempotency_key="id")
APPEND = Capabilities("append", Guarantee.AT_LEAST_ONCE)
LOSSY = Capabilities("lossy", Guarantee.AT_MOST_ONCE)
SOCKET = Capabilities("socket", Guarantee.AT_MOST_ONCE)


@pytest.mark.parametrize(
    ("name", "guarantee", "fields", "cause"),
    [
        (" ", Guarantee.NONE, {}, "name"),
        ("x", "exactly-once", {}, "rig.Guarantee"),
        ("x", Guarantee.EFFECTIVELY_ONCE, {}, "no idempotency_key"),
        ("x", Guarantee.AT_LEAST_ONCE, {"deletes": True}, "deletes"),
        ("x", Guarantee.AT_LEAST_ONCE, {"commit_recoverable": False}, "commit_recoverable"),
    ],
)
def test_contradictory_claim_is_refused(name, guarantee, fields, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        Capabilities(name, guarantee, **fields)


@pytest.mark.parametrize(
    ("source", "sinks", "options", "guarantee", "limit"),
    [
        (SOURCE, [EXACT], {}, Guarantee.EXACTLY_ONCE, None),
        (SOURCE, [EXACT], {"checkpointing": False}, Guarantee.NONE, "checkpointing"),
        (SOURCE, [EXACT], {"durable_state": False}, Guarantee.AT_LEAST_ONCE, "state"),
        (SOURCE, [], {}, Guarantee.AT_LEAST_ONCE, "output"),
        (SOURCE, [EXACT, UPSERT], {}, Guarantee.EFFECTIVELY_ONCE, "upsert"),
        (SOURCE, [UPSERT, APPEND], {}, Guarantee.AT_LEAST_ONCE, "append"),
        (SOURCE, [LOSSY], {}, Guarantee.AT_MOST_ONCE, "lossy"),
        (SOURCE, [LOSSY, APPEND], {}, Guarantee.NONE, "lossy"),
        (SOURCE, [None], {}, Guarantee.NONE, "sink 1"),
        (SOURCE, [KEPT_OPEN], {}, Guarantee.AT_LEAST_ONCE, "kept-open"),
        (SOURCE, [KEPT_OPEN], {"timed_output": True}, Guarantee.EXACTLY_ONCE, None),
        (SOCKET, [EXACT], {}, Guarantee.AT_MOST_ONCE, "socket"),
        (None, [EXACT], {}, Guarantee.AT_MOST_ONCE, "source 1"),
    ],
)
def test_pipeline_is_rated_by_its_weakest_part(source, sinks, options, guarantee, limit):
    analysis = analyse([source], sinks, requested=Guarantee.EXACTLY_ONCE, **options)
    assert (analysis.guarantee, analysis.limiting_factor) == (guarantee, limit)
    assert analysis.rejection is None if limit is None else limit in analysis.rejection


def test_at_least_once_does_not_meet_a_request_for_at_most_once():
    assert analyse([SOURCE], [APPEND], requested=Guarantee.AT_MOST_ONCE).rejection
    assert not analyse([SOURCE], [EXACT], requested=Guarantee.AT_MOST_ONCE).rejection


def test_what_cannot_be_verified_is_a_warning():
    operators = {"pure": True, "dice": False, "mystery": None}
    analysis = analyse([SOURCE], [UPSERT, EXACT, KEPT_OPEN], deterministic=operators)
    subjects = [warning.split()[0] for warning in analysis.warnings]
    assert subjects == ["upsert", "exact,", "dice", "mystery"]


SINKS = st.sampled_from([EXACT, KEPT_OPEN, UPSERT, APPEND, LOSSY, None])


@settings(derandomize=True, database=None, deadline=None)
@given(st.sampled_from([SOURCE, SOCKET, None]), st.lists(SINKS, min_size=1, max_size=3), SINKS)
def test_another_sink_never_strengthens_a_pipeline(source, sinks, extra):
    assert analyse([source], [*sinks, extra]).guarantee <= analyse([source], sinks).guarantee


class Diary(CommittingSink):
    def __init__(self, handle=lambda checkpoint: (checkpoint,), refuses=()):
        self.calls, self.handle, self.refuses = [], handle, list(refuses)

    def open(self, context):
        self.calls.append(("open", context.pending))

    def write(self, records):
        pass

    def prepare(self, checkpoint):
        return self.handle(checkpoint)

    def commit(self, handle):
        if handle in self.refuses:
            self.refuses.remove(handle)
            raise OSError
        self.calls.append(("commit", handle))

    def abort(self, handle):
        self.calls.append(("abort", handle))


def test_restored_handles_are_shown_to_open_and_then_committed():
    Committer(sink := Diary()).open(Context("job"), ["a", "b"])
    assert sink.calls == [("open", ("a", "b")), ("commit", "a"), ("commit", "b")]


def test_commit_covers_earlier_checkpoints_and_keeps_a_handle_that_failed():
    committer = Committer(sink := Diary(refuses=[[2]]))
    for checkpoint in (1, 2, 3, 4):
        committer.prepare(checkpoint)
    with pytest.raises(OSError):  # noqa: PT011
        committer.commit(3)
    assert committer.pending == {2: [2], 3: [3], 4: [4]}
    committer.commit(3)
    committer.abort(4)
    assert sink.calls == [("commit", [1]), ("commit", [2]), ("commit", [3]), ("abort", [4])]


def test_handle_that_a_checkpoint_cannot_hold_is_refused_at_prepare():
    with pytest.raises(TypeError, match="must be a JSON value"):
        Committer(Diary(handle=lambda checkpoint: b"bytes")).prepare(1)
