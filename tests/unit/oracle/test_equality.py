"""The live watch, the oracle's SQL and the contract suites have one equality."""

import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rig.contracts.outputs import ExactOutput, Item
from rig.oracle import as_line, compare
from rig.oracle.equality import Reading, excess

SCALARS = [
    *["null", "true", "false", "0", "-0", "1", "2", "2.0", "2.00", "20e-1", "2e0", "-0.5"],
    *["1e2", "100", "1E+999", "10e998", "1e-7", "0.0000001", "NaN", "-Infinity"],
    *["12345678901234567.01", "12345678901234567.99", "18446744073709551617"],
    *['""', '"2"', '"null"', '"é"', r'"\u00e9"', r'"\u001f"', r'"\\u001f"', r'"\u00012.0"'],
    *['":2.0,"', r'"a\":2.0}"', '"a:b"', r'"a\u003ab"', '"[{"', '"?"'],
]


def as_object(fields):
    return "{" + ", ".join(f'"{name}": {value}' for name, value in fields.items()) + "}"


VALUES = st.recursive(
    st.sampled_from(SCALARS),
    lambda inner: (
        st.lists(inner, max_size=2).map(lambda items: f"[{','.join(items)}]")
        | st.dictionaries(st.sampled_from("aAb"), inner, max_size=2).map(as_object)
    ),
    max_leaves=2,
)
FIELDS = st.dictionaries(st.sampled_from(["v", "V", "w", "w ", "a/b"]), VALUES, max_size=2)


def wrong_ids(folder, pairs):
    """How many pairs the oracle calls unequal, with each row behind a head of plain ones."""
    head = [f'{{"id": {-n}, "v": 1, "w": 1}}' for n in range(1, 1001)]
    paths = [folder / "left", folder / "right"]
    for side, path in enumerate(paths):
        rows = [as_object({"id": n, **pair[side]}) for n, pair in enumerate(pairs)]
        path.write_text("\n".join(head + rows))
    found = compare(*paths, "id")
    assert sum(found.defects.values()) == found.defects["incorrect"]
    return found.defects["incorrect"]


def python_value(text):
    return json.loads(text, parse_float=Decimal, parse_constant=Decimal)


def check_agreement(folder, pairs):
    reading = Reading(["id"])
    equal, unequal = [], []
    for pair in pairs:
        left, right = (as_object({"id": 1, **fields}) for fields in pair)
        same = reading(left) == reading(right)
        assert (Item.of(python_value(left)) == Item.of(python_value(right))) == same, pair
        (equal if same else unequal).append(pair)
    assert wrong_ids(folder, equal) == 0
    assert wrong_ids(folder, unequal) == len(unequal)


@pytest.mark.parametrize("place", ["{}", "[{}]", '{{"a": {}}}'])
def test_all_agree_on_every_pair_of_scalars(tmp_path, place):
    values = [{"v": place.format(text)} for text in SCALARS]
    check_agreement(tmp_path, [(left, right) for left in values for right in values])


@settings(derandomize=True, deadline=None, max_examples=10, database=None)
@given(st.lists(FIELDS, min_size=15, max_size=25))
def test_all_agree_on_generated_rows(tmp_path_factory, rows):
    pairs = [(left, right) for left in rows for right in rows]
    check_agreement(tmp_path_factory.mktemp("rows"), pairs)


@pytest.mark.parametrize(
    ("left", "right", "equal"),
    [
        ('"v": [2]', '"v": [2.0]', True),
        ('"v": {"a": 2, "b": null}', '"v": {"a": 0.2e1}', True),
        ('"v": null', '"w": null', True),
        ('"V": 1e-7', '"v": 0.0000001', True),
        ('"v": 1.50', '"v": 1.5', False),
        ('"v": [null]', '"v": []', False),
        ('"v": {"a": 4}', '"v": {"a": "4"}', False),
        ('"v": {"a": 1}', '"v": {"A": 1}', False),
        ('"v": 12345678901234567.01', '"v": 12345678901234567.99', False),
        ('"late": 12345678901234567.01', '"late": 12345678901234567.99', False),
        ('"v": [1.00000000000000001, 1.0]', '"v": [1.0, 1.00000000000000001]', False),
        ('"e": 5, "E": null', '"e": null, "E": 5', False),
        ('"v": NaN', '"v": null', False),
    ],
)
def test_known_answers(tmp_path, monkeypatch, left, right, equal):
    monkeypatch.setattr("rig.oracle.classify._SMALL_BYTES", 10_000)  # The files count as large.
    rows = [f'{{"id": 1, {fields}}}' for fields in (left, right)]
    reading = Reading(["id"])
    assert (reading(rows[0]) == reading(rows[1])) == equal
    assert compare(rows[:1], rows[1:], "id").exact == equal
    for name, row in zip("ab", rows, strict=True):
        (tmp_path / name).write_text("".join(f'{{"id": {n}}}\n' for n in range(2, 1100)) + row)
    assert compare(tmp_path / "a", tmp_path / "b", "id").exact == equal


@pytest.mark.parametrize(
    "line",
    [
        *[b'{"id":1,}', b'{"id":1,"v":nan}', b'{"id":1,"v":-inf}', b'{"id":1,"v":[1,]}', b"[1]"],
        *[b'{"id":1,"v":{"a":1,"a":1}}', rb'{"id":1,"id":1,"v":"\u003a"}', rb'{"id":"\ud800"}'],
        *[b'{"id":1,"v":1,}', b'{"id":1,"v":1, }', b'{"id":1,"v":1,"v":1}', b'{"id":1,"v":",",}'],
    ],
)
def test_all_refuse_the_same_lines(line):
    assert json.loads(Reading(["id"])(line).identity) == line.decode()
    rows = [{"id": n, "v": 1} for n in range(1, 1100)]
    found = compare(rows, [*rows[1:], line], "id")
    assert (found.defects["foreign"], found.defects["missing"]) == (1, 1)


def test_a_reading_leaves_out_ignored_fields_and_keeps_the_order_of_the_key():
    seen = Reading(["B", "a"], ["At"])({"at": 1, "A": Decimal("1.50"), "b": "x", "c": None})
    assert seen == (b'["x",1.50]', b'{"a":1.50,"b":"x"}')


def test_values_of_a_driver_stay_numbers():
    class Long(int):
        pass

    row = {"a": [Long(4)], "b": float("nan"), "c": [Decimal("-Infinity"), None]}
    assert as_line(row) == b'{"a":[4],"b":NaN,"c":[-Infinity,null]}'


@pytest.mark.parametrize(
    ("observed", "expected", "high"),
    [
        ("9007199254740993", "9007199254740992", True),
        ("0.10000000000000000002", "0.10000000000000000001", True),
        ("10", "9.5", True),
        ("-1.5", "-1.25", False),
        ('"10"', "9", False),
        ("true", "0", False),
    ],
)
def test_an_excess_is_exact(observed, expected, high):
    ours, right = (f'{{"id":1,"total":{total}}}'.encode() for total in (observed, expected))
    assert excess(ours, right, ["Total"]) == high
    assert compare([right], [ours], "id", sums=["Total"]).overcounted == high


@pytest.mark.parametrize("altered", [True, 1.0, "1"])
def test_a_contract_suite_sees_a_change_of_type(altered):
    output = ExactOutput()
    output.adopt([("key", 1)])
    assert not output.judge([("key", 1)])
    assert set(output.judge([("key", altered)])) == {"missing", "foreign or altered"}


@pytest.mark.parametrize(
    ("absent", "may_lack", "missing"),
    [(1, {"w": 1}, 0), (0, {"w": 1}, 1), (1, {"other": 1}, 1), (1, {}, 1)],
)
def test_rows_in_memory_get_the_result_of_a_file(tmp_path, absent, may_lack, missing):
    expected = [{"id": 7, "w": w} for w in (0, 1)]
    observed = [expected[1 - absent]]
    (tmp_path / "observed").write_bytes(as_line(observed[0]))
    found = compare(expected, observed, ["id", "w"], may_lack=may_lack)
    assert found.defects["missing"] == missing
    assert found == compare(expected, tmp_path / "observed", ["id", "w"], may_lack=may_lack)


@pytest.mark.parametrize("late", ['"id": 0.10', '"ID": -1', '"id": [2.0]', '"id": "\\u00010.10"'])
def test_a_large_file_may_have_an_unusual_key_at_its_end(monkeypatch, late):
    monkeypatch.setattr("rig.oracle.classify._SMALL_BYTES", 0)
    rows = [*({"id": n} for n in range(1100)), f"{{{late}}}"]
    found = compare(rows, [*rows, rows[-1]], "id")
    assert found.defects["duplicate"] == sum(found.defects.values()) == 1
