import json
import subprocess
import sys
from collections import defaultdict

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig.oracle import DEFECTS, BadInput, compare
from rig.oracle.database import Database, scratch_database


def defects(expected, observed, key="id", **options):
    found = compare(expected, observed, key, **options)
    return {name: count for name, count in found.defects.items() if count}


def rows(*pairs):
    return [{"id": key, "value": value} for key, value in pairs]


def test_each_identity_falls_in_the_first_class_that_fits():
    expected = rows(*((n, "right") for n in range(7)))
    observed = rows(
        (0, "right"),
        *[(2, "right"), (2, "wrong")],
        *[(3, "wrong"), (3, "worse")],
        *[(4, "wrong"), (4, "wrong")],
        *[(5, "right")] * 3,
        (6, "wrong"),
        *[(9, "a"), (9, "b")],
    )
    found = compare(expected, observed, "id")
    assert found.defects == {
        "foreign": 1,
        "missing": 1,
        "conflicting": 2,
        "incorrect": 2,
        "duplicate": 1,
    }
    assert (found.expected_rows, found.observed_rows) == (7, 13)
    assert {name: [e.identity for e in found.examples[name]] for name in DEFECTS} == {
        "foreign": ['{"id": 9}'],
        "missing": ['{"id": 1}'],
        "conflicting": ['{"id": 2}', '{"id": 3}'],
        "incorrect": ['{"id": 4}', '{"id": 6}'],
        "duplicate": ['{"id": 5}'],
    }
    conflict = found.examples["conflicting"][0]
    assert json.loads(conflict.expected) == {"id": 2, "value": "right"}
    assert [json.loads(row) for row in conflict.observed] == rows((2, "right"), (2, "wrong"))
    assert found.examples["duplicate"][0].copies == 3
    assert found.differing == ["value"]


KEYS = st.sampled_from([None, "", 0, "0", 1, "a", "A", "a ", 2**64, 2**64 + 1])
VALUES = st.sampled_from([None, "", "null", 1, "1", True, 1.5, "a:b", [1], {"a": 1}])


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.dictionaries(KEYS, VALUES), st.lists(st.tuples(KEYS, VALUES)), st.data())
def test_agrees_with_the_definition(expected, noise, data):
    observed = noise + [p for p in expected.items() for _ in range(data.draw(st.integers(0, 2)))]
    seen = defaultdict(list)
    for key, value in observed:
        seen[key].append(json.dumps(value))
    model = dict.fromkeys(DEFECTS, 0)
    for key in {*expected, *seen}:
        fits = {
            "foreign": key not in expected,
            "missing": not seen[key],
            "conflicting": len(set(seen[key])) > 1,
            "incorrect": json.dumps(expected.get(key)) not in seen[key],
            "duplicate": len(seen[key]) > 1,
        }
        for name in [name for name in fits if fits[name]][:1]:
            model[name] += 1
    assert compare(rows(*expected.items()), rows(*observed), "id").defects == model


def test_a_duplicate_does_not_make_up_for_a_loss():
    assert defects(rows((1, 1), (2, 1)), rows((1, 1), (1, 1))) == {"missing": 1, "duplicate": 1}


@pytest.mark.parametrize("small_bytes", [0, 2**30])
def test_repeats_are_found_among_more_keys_than_there_are_buckets(monkeypatch, small_bytes):
    monkeypatch.setattr("rig.oracle.classify._SMALL_BYTES", small_bytes)
    expected = rows(*((n, n) for n in range(30_000)))
    observed = [*expected[10_000:], *expected[20_000::2], *rows((29_999, "wrong"))]
    assert defects(expected, observed) == {"missing": 10_000, "conflicting": 1, "duplicate": 5000}


def test_a_join_that_spills_finds_the_same(tmp_path, monkeypatch):
    every = "SELECT n AS id, md5(n::VARCHAR) AS value FROM range(1000000) t(n)"
    flawed = f"""{every} WHERE n % 1000 > 1 UNION ALL {every} WHERE n % 1000 = 2
        UNION ALL SELECT n, 'wrong' FROM range(1, 1001000, 1000) t(n)"""
    for name, query in (("expected", every), ("observed", flawed)):
        duckdb.sql(f"COPY ({query}) TO '{tmp_path}/{name}.csv'")
    spilt, close = [], Database.close

    def look_and_close(database):
        spilt.append((database.folder / "spill").exists())
        close(database)

    monkeypatch.setattr(Database, "close", look_and_close)
    monkeypatch.setattr("rig.oracle.database._MEMORY_MB", 150)
    found = defects(tmp_path / "expected.csv", tmp_path / "observed.csv")
    assert found == {"missing": 1000, "incorrect": 1000, "duplicate": 1000, "foreign": 1}
    assert spilt == [True]


def test_a_hot_key_is_counted_whole_and_shown_in_part():
    found = compare(rows((1, 0)), rows(*((1, n) for n in range(5000))), "id")
    [example] = found.examples["conflicting"]
    assert (example.copies, len(example.observed)) == (5000, 3)


def test_parts_of_a_key_do_not_run_together():
    expected, observed = [{"a": "x", "b": "yz"}], [{"a": "xy", "b": "z"}]
    assert defects(expected, observed, ["a", "b"]) == {"foreign": 1, "missing": 1}


@pytest.mark.parametrize(
    "junk",
    [b"{oops", b"", b"null", b"[1]", b'{"id":"\xff"}', b'{"id":1,"id":1}', b'{"id":1}\n{"id":1}'],
)
def test_an_unparseable_row_is_foreign(junk):
    found = compare([{"id": 1}], [b'{"id":1}', junk], "id")
    assert found.defects == {**dict.fromkeys(DEFECTS, 0), "foreign": 1}
    assert found.observed_rows == 2
    assert "line 2" in str(found)


def test_an_unparseable_row_is_not_a_row_of_nulls():
    assert defects([{"id": None}], [b"{oops"]) == {"foreign": 1, "missing": 1}


def test_json_may_be_laid_out_in_any_way():
    observed = ['{\r\n  "v": {"b": 2, "a": "\\u00e9"},\n  "id": 1\n}', ' {"id": 2}']
    assert defects([{"id": 1, "v": {"a": "é", "b": 2}}, {"id": 2}], observed) == {}


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("9007199254740992", "9007199254740993"),
        ("123456789012345678901234567890", "123456789012345678901234567891"),
        ("12345678901234567.88", "12345678901234567.89"),
        ("[0.10000000000000000001]", "[0.10000000000000000002]"),
        ("7", '"7"'),
        ("null", '""'),
        ("null", '"null"'),
        ("true", "1"),
    ],
)
def test_json_values_stay_distinct(left, right):
    expected, observed = [f'{{"id":1,"v":{left}}}'], [f'{{"id":1,"v":{right}}}']
    assert defects(expected, observed) == {"incorrect": 1}
    assert defects(expected, expected) == {}


def test_a_field_that_appears_only_at_the_end_is_compared():
    expected = [{"id": n} for n in range(3000)]
    observed = [*expected[:-1], {"id": 2999, "late": 1}]
    found = compare(expected, observed, "id")
    assert found.defects["incorrect"] == 1
    assert "late" in str(found)
    assert defects(observed, observed) == {}
    assert defects(expected, observed, ignore=["late"]) == {}


def test_a_field_in_a_second_letter_case_is_compared():
    assert defects([{"id": 1, "v": 1}], [{"id": 1, "v": 1, "V": 1}]) == {"incorrect": 1}


def test_rows_without_the_key_are_foreign():
    assert defects(rows((1, 1)), [{"other": 1}]) == {"foreign": 1, "missing": 1}


def test_names_and_values_stay_text():
    name, value = "a'); DROP TABLE x; --\"/~{}\\", "\x1b[31m<b>\u202e'\"日本"
    assert defects([{name: value, "$.*": 1.5}], [{name: value, "$.*": 1.5}], name) == {}
    shown = str(compare([{name: value}], [], name))
    assert "日本" in shown
    assert "\x1b" not in shown
    assert "\u202e" not in shown


def test_only_an_excess_in_a_sum_is_overcounted():
    expected = [{"id": n, "total": 9, "account": "a"} for n in range(3)]
    observed = [
        {"id": 0, "total": 10, "account": "a"},
        {"id": 1, "total": 8, "account": "a"},
        {"id": 2, "total": 10, "account": "b"},
    ]
    found = compare(expected, observed, "id", sums=["total"])
    assert (found.defects["incorrect"], found.overcounted) == (3, 1)


def test_repeated_expected_keys_are_refused():
    with pytest.raises(BadInput, match=r'2 rows have \{"id": 1}'):
        compare(rows((1, "a"), (1, "b")), rows((1, "a"), (1, "b")), "id")


def test_progress_is_reported():
    steps = []
    compare(rows((1, 1)), rows((1, 1)), "id", progress=lambda step, done: steps.append(step))
    assert "Comparing" in steps


def test_duckdb_may_not_fetch_or_load_an_extension():
    with scratch_database() as database:
        settings = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
        assert database.query(settings) == [("false",), ("false",)]


def test_importing_loads_no_duckdb():
    program = "import sys, rig.oracle.command; sys.exit('duckdb' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
