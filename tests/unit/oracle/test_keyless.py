import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.oracle.equality import Reading
from rig.oracle.keyless import compare_multisets, out_of_order

ROWS = st.lists(st.fixed_dictionaries({"a": st.integers(0, 2), "b": st.sampled_from("xy")}))


@given(ROWS, ROWS)
def test_multisets_are_equal_exactly_if_their_sorted_rows_are(expected, observed):
    def in_order(rows):
        return sorted((row["a"], row["b"]) for row in rows)

    assert compare_multisets(expected, observed).exact == (in_order(expected) == in_order(observed))
    assert compare_multisets(expected, expected[::-1]).exact


def test_each_row_of_a_multiset_falls_in_one_class():
    found = compare_multisets(
        [{"a": 1}, {"a": 1}, {"a": 2, "at": 1}], [{"a": 1}, {"a": 2}, {"a": 2}, b"?"], ["at"]
    )
    assert {name for name, count in found.defects.items() if count == 1} == {
        *("missing", "duplicate", "foreign")
    }


@pytest.mark.parametrize(
    ("order", "by", "late"),
    [
        ([0, 1, 2, 3], [], 0),
        ([1, 0, 3, 2], ["who"], 0),
        ([1, 0, 3, 2], [], 2),
        ([2, 0, 1], ["who"], 1),
    ],
)
def test_only_rows_of_one_group_can_overtake_each_other(order, by, late):
    rows = [{"id": n, "who": n % 2} for n in range(4)]
    repeated = [rows[n] for n in order] * 2
    assert len(out_of_order(rows, repeated, Reading(["id"]), by)) == late
