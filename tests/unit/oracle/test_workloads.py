import json
import tracemalloc
from collections import deque

import duckdb
import pytest

from rig.oracle import DISORDER_MS, WORKLOADS, Feed, WindowSum

FEED = Feed(seed=3, step_ms=50, idle_stretch=100)

ANSWERS = {
    "changes": """SELECT if(id < 10 OR id % 10 IN (0, 1, 2, 3, 4, 7), id,
            if(id % 10 = 5, id - 15, id - id % 10 + 3)) AS id, account, amount, ts
        FROM events e WHERE (id < 10 OR id % 10 <> 6) AND (id % 10 NOT IN (1, 2) OR id > 1990)
        QUALIFY e.id = max(e.id) OVER (PARTITION BY if(e.id < 10 OR e.id % 10 IN (0, 1, 2, 3, 4, 7),
            e.id, if(e.id % 10 = 5, e.id - 15, e.id - e.id % 10 + 3)))""",
    "copy": "FROM events",
    "running-total": """SELECT id, account,
        sum(amount) OVER (PARTITION BY account ORDER BY id) AS total FROM events""",
    "window-sum": """SELECT account, ts // 10000 * 10000 AS window_start,
        count(*) AS events, sum(amount) AS total FROM events GROUP BY ALL""",
    "latest": "SELECT account, arg_max(amount, id) AS amount FROM events GROUP BY ALL",
}


@pytest.mark.parametrize("name", WORKLOADS)
def test_expected_output_is_what_sql_computes(name, tmp_path):
    path = tmp_path / "events.jsonl"
    events = [*FEED.events(0, 2000), *WORKLOADS[name].closing(FEED, 2000)]
    path.write_bytes(b"\n".join(event.json() for event in events))
    with duckdb.connect() as database:
        database.read_json(str(path)).create_view("events")
        answer = database.sql(ANSWERS[name])
        rows = [dict(zip(answer.columns, row, strict=True)) for row in answer.fetchall()]
    assert list(rows[0]) == list(WORKLOADS[name].columns)
    assert WORKLOADS[name].judge(FEED, 2000, rows).exact
    assert not WORKLOADS[name].judge(FEED, 1999, rows).exact


def test_any_stretch_can_be_made_again():
    assert list(FEED.events(0, 500))[200:] == list(FEED.events(200, 500))
    assert list(Feed(seed=1).events(0, 9)) != list(Feed(seed=2).events(0, 9))


def test_time_advances_with_bounded_disorder():
    latest, lags = 0, []
    for event in FEED.events(0, 5000):
        latest = max(latest, event.ts)
        lags.append(latest - event.ts)
        assert json.loads(event.json()) == event._asdict()
    assert DISORDER_MS / 2 < max(lags) <= DISORDER_MS


def test_the_last_partition_goes_idle_and_comes_back():
    def partitions(events):
        return {FEED.partition(event.account) for event in events}

    assert partitions(FEED.events(100, 200)) == {0, 1, 2}
    assert partitions(FEED.events(200, 300)) == partitions(FEED.closing(7)) == {0, 1, 2, 3}


def test_drifting_accounts_retire():
    feed = Feed(drift=5)
    early, late = ({event.account for event in feed.events(n, n + 100)} for n in (0, 200))
    assert not early & late


def test_the_closing_window_may_be_absent_but_not_wrong():
    workload = WindowSum()
    closed = list(workload.expected(FEED.events(0, 500)))
    last = list(workload.expected(FEED.closing(500)))
    assert workload.judge(FEED, 500, closed).exact
    partly = workload.judge(FEED, 500, closed + last[:3])
    assert partly.exact
    assert partly.expected_rows == partly.observed_rows == len(closed) + 3
    assert workload.judge(FEED, 500, closed[:-1]).defects["missing"] == 1
    assert workload.judge(FEED, 500, [*closed, {**last[0], "total": 2}]).defects["incorrect"] == 1


def test_a_late_duplicate_and_an_impossible_window_are_found():
    workload = WindowSum()
    rows = list(workload.expected(FEED.events(0, 5000)))
    found = workload.judge(FEED, 5000, [*rows, rows[0], {**rows[0], "window_start": 1}])
    assert (found.defects["duplicate"], found.defects["foreign"]) == (1, 1)


@pytest.mark.parametrize("name", WORKLOADS)
def test_memory_does_not_grow_with_the_input(name):
    def run():
        deque(WORKLOADS[name].expected(Feed(step_ms=1000).complete(5000)), maxlen=0)

    run()  # This fills Python's stock of spare tuples, which would count as growth.
    tracemalloc.start()
    try:
        run()
        assert tracemalloc.get_traced_memory()[1] < 50_000
    finally:
        tracemalloc.stop()
