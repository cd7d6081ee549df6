"""Whether a request is steady work, or follows from a fault."""

import time

from rig.faults.wire import Request, Role
from rig.qualify.pipeline.traffic import Traffic
from rig.qualify.record.history import SiteSeen


def started_under(lead):
    traffic = Traffic(time.time(), Request.allows, lambda request: "output" in request.touches)
    traffic.set_lead(lambda: lead)
    traffic.begin_process(1)
    traffic.note_working(1)
    traffic.set_lead(None)
    return traffic


def leads_of_commit(traffic, tables, seconds_later):
    at = time.time() + seconds_later
    traits = {"touches": tables, "lasting": True, "process": 1}
    traffic.hear(Request("postgres.COMMIT", 1, 1, 1, at, Role.COMMIT, True, True, **traits))
    return [news.lead for news in traffic.take_news() if isinstance(news, SiteSeen)]


def test_a_slow_successor_is_recovering_until_it_has_written_rows():
    traffic = started_under("kill")
    assert leads_of_commit(traffic, "offsets", 10) == ["kill"]
    assert leads_of_commit(traffic, "offsets+output", 20) == ["kill"]
    assert leads_of_commit(traffic, "checkpoints", 30) == [""]


def test_what_a_successor_does_twice_is_steady_work():
    traffic = started_under("kill")
    assert leads_of_commit(traffic, "heartbeat", 10) == ["kill"]
    assert leads_of_commit(traffic, "heartbeat", 20) == [""]


def test_a_slow_cycle_of_a_new_job_is_steady_work_the_first_time():
    assert leads_of_commit(started_under("start"), "checkpoints", 60) == [""]


def test_a_transaction_is_long_while_its_writes_go_on_without_a_commit():
    traffic, now = started_under("start"), time.time()

    def is_long_after_a_write(seconds_ago):
        at, traits = now - seconds_ago, {"touches": "claims", "process": 1}
        traffic.hear(Request("postgres.INSERT", 1, 1, 1, at, Role.WRITE, True, True, **traits))
        return traffic.is_in_a_long_transaction("postgres", silence=30)

    assert [is_long_after_a_write(ago) for ago in (100, 99, 1)] == [False, False, True]
    leads_of_commit(traffic, "claims", 0)
    assert not is_long_after_a_write(0)
