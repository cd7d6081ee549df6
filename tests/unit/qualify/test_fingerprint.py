"""Which of the places that nobody judges can make a run inconclusive."""

import pytest

from rig.qualify.pipeline.unjudged import Place, steady

INPUT = [{"id": n, "who": f"c{n % 3}", "flag": 0, "items": [{"sku": f"s{n}"}]} for n in range(40)]
PLACE = Place("postgres", "other")


def usual(first, second=None):
    return steady({PLACE: first}, {PLACE: second or first}, INPUT).get(PLACE)


@pytest.mark.parametrize(
    "rows",
    [
        [{"part": n, "next": 10} for n in range(4)],
        [{"id": 1, "epoch": 1}],
        [{"topic": "orders", "partition": 0, "offset": n} for n in range(40)],
        [{"t": "orders", "at": n} for n in range(40)],
        [{"holder": "host-1"}],
    ],
    ids=["offsets", "epoch", "each offset", "each offset, tersely", "lease"],
)
def test_bookkeeping_does_not_count(rows):
    assert usual(rows) is None


@pytest.mark.parametrize(
    "rows",
    [
        [{"order": n, "sku": f"s{n}"} for n in range(40)],
        [{"id": n, "doubled": 2 * n} for n in range(40)],
        [{"customer": f"c{n}", "total": 1000 + n} for n in range(3)],
        [{"payload": f'{{"id": {n}}}'} for n in range(40)],
    ],
    ids=["items", "same name", "totals", "payloads"],
)
def test_rows_of_the_input_count(rows):
    assert not usual(rows).difference(rows[::-1])
    assert usual(rows).difference([*rows[1:], rows[1], rows[2]]) == "2 rows more and 1 row fewer"


def test_counters_offsets_and_times_beside_such_rows_may_differ():
    def rows(shift, time):
        return [
            {"n": n + shift, "sku": f"s{n}", "last_offset": n * shift, "at": time}
            for n in range(40)
        ]

    found = usual(rows(1, "noon"), rows(1, "night"))
    assert (found.key, found.ignore) == (["sku"], ["n", "last_offset", "at"])
    assert not found.difference(rows(5, "dawn"))


def test_a_place_that_differs_without_faults_does_not_count():
    rows = [{"sku": f"s{n}"} for n in range(40)]
    assert usual(rows, rows[1:]) is None
