from rig.faults.wire import Request, Role
from rig.faults.wire.sequence import Sequence


def place(sequence, table, connection=1, time=0.0, lasting=True):
    traits = Role.COMMIT, True, True, table, lasting
    request = sequence.place(Request("db.PUT", 1, 1, connection, time, *traits))
    return [str(window).replace("db.PUT/", "") for window in request.windows]


def test_a_heartbeat_does_not_hide_the_window_on_a_connection():
    sequence = Sequence()
    assert place(sequence, "rows") == []
    assert place(sequence, "lease", connection=2) == ["rows..lease"]
    assert place(sequence, "staged", lasting=False) == []
    assert place(sequence, "offsets") == ["rows..offsets", "lease..offsets"]


def test_like_requests_are_told_apart_by_their_place_in_a_run():
    sequence = Sequence()
    windows = [place(sequence, "t", time=time) for time in (0, 0.1, 0.2, 5, 5.1)]
    assert windows == [[], ["t..t@2"], ["t..t@3"], ["t..t"], ["t..t@2"]]


def test_no_window_spans_two_processes():
    sequence = Sequence()
    place(sequence, "old")
    sequence.begin_process(2)
    assert place(sequence, "new", connection=2) == []
    assert place(sequence, "zombie") == ["old..zombie"]
