import pytest

from rig.contracts.planning import (
    CleanRun,
    aim,
    each_site,
    each_window,
    hits,
    last_requests,
    prune,
    widen,
)
from rig.faults import Fault
from rig.faults.wire import Request, Role
from rig.faults.wire.sequence import Sequence


def record(script, checkpoints=()):
    """Each word is a site. A `!` marks it as lasting, and a `2` puts it on a second connection."""
    sequence, requests = Sequence(), []
    for number, word in enumerate(script.split(), 1):
        verb, _, table = word.strip("2!").partition("/")
        lasting = word.endswith("!")
        traits = Role.COMMIT if lasting else Role.WRITE, True, True, table, lasting
        connection = 2 if word.startswith("2") else 1
        request = Request(f"db.{verb}", 0, number, connection, number, *traits)
        requests.append(sequence.place(request))
    return CleanRun(requests, checkpoints)


def numbers(requests):
    return [request.number for request in requests]


@pytest.mark.parametrize(
    ("action", "kept"),
    [
        ("kill-before", [4, 5]),
        ("kill-after", [1, 4, 5]),
        ("late", [4, 5]),
        ("error", [1, 2, 3, 4, 5]),
        ("drop-reply", [1, 2, 3, 4, 5]),
    ],
)
def test_one_open_transaction_needs_one_kill(action, kept):
    run = record("BEGIN PUT/a PUT/b COMMIT/a+b! PUT/c!")
    assert numbers(prune(run, run.requests, action)) == kept


def test_checkpoint_tells_two_kills_apart():
    run = record("GET/a GET/a GET/a GET/a", checkpoints=[2.5])
    assert numbers(prune(run, run.requests, "kill-after")) == [1, 3]


def test_effect_that_is_not_aimed_at_still_tells_two_kills_apart():
    run = record("PUT/a 2PUT/lease! PUT/a")
    assert numbers(prune(run, run.requests[::2], "kill-before")) == [1, 3]


def test_sample_keeps_each_site_and_window_amid_lookalikes():
    run = record("PUT/log! " * 10 + "PUT/rows! " + "PUT/log! " * 5)
    assert numbers(each_window(run.requests)) == [*range(1, 9), 11, 12, 16]
    assert numbers(each_site(run.requests)) == [1, 16, 11]


def test_heartbeat_on_the_same_table_absorbs_no_fault():
    clean = record("2PUT/meta! PUT/rows! PUT/meta!")
    fault = aim(clean, clean.requests[2], "error")
    assert str(fault) == "error:db.PUT/rows..db.PUT/meta"
    assert Fault.parse(str(fault)) == fault
    busy = record("2PUT/meta! 2PUT/meta! PUT/rows! 2PUT/meta! PUT/meta!")
    assert numbers(each for each in busy.requests if hits(fault, each)) == [5]


@pytest.mark.parametrize(
    ("seen", "wider"),
    [
        ("PUT/b! PUT/b!", "error:db.PUT/b"),
        ("PUT/a! PUT/other!", "error:db.PUT@2"),
        ("PUT/a! PUT/a!", "None"),
    ],
)
def test_aim_widens_only_as_far_as_the_miss_is_explained(seen, wider):
    clean = record("PUT/a! PUT/b!")
    missed = aim(clean, request := clean.requests[1], "error")
    assert str(widen(clean, request, missed, record(seen).requests)) == wider


def test_aim_widens_if_the_same_tables_come_in_other_batches():
    clean = record("ADD/a+b ADD/a ADD/b")
    missed = aim(clean, request := clean.requests[1], "error")
    seen = record("ADD/a+b ADD/a+b").requests
    assert str(widen(clean, request, missed, seen)) == "error:db.ADD@2"


def test_aim_falls_back_on_the_first_if_a_site_comes_less_often():
    clean = record("PUT/a PUT/a PUT/a")
    missed = aim(clean, request := clean.requests[2], "hold")
    assert widen(clean, request, missed, record("PUT/a PUT/a").requests) == Fault(
        request.site, "hold"
    )


def test_heartbeat_does_not_stand_in_for_the_last_request():
    run = record("PUT/rows! PUT/rows! 2PUT/lease! 2PUT/lease!")
    assert numbers(last_requests(run.requests)) == [2, 4]
    assert numbers(last_requests(run.requests[:2])) == [2]
    assert last_requests([]) == []
