"""One table in several formats."""

import csv
import json
from datetime import UTC, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from rig.oracle import BadInput, compare
from rig.oracle.database import Database
from rig.oracle.messages import read_messages

WIDE = pa.decimal256(76, 38)
NOON = datetime(2024, 2, 1, 12, 0, 0, 500_000)


@pytest.fixture
def parquet(tmp_path):
    def save(value, kind, name="table.parquet"):
        pq.write_table(pa.table({"id": [1], "v": pa.array([value], kind)}), tmp_path / name)
        return tmp_path / name

    return save


@pytest.mark.parametrize("decimal", [WIDE, pa.decimal128(38, 2)], ids=str)
@pytest.mark.parametrize(
    ("nest", "nest_type"),
    [
        (lambda v: v, lambda t: t),
        (lambda v: {"a": [v]}, lambda t: pa.struct([("a", pa.list_(t))])),
        (lambda v: {"k": v}, lambda t: pa.map_(pa.string(), t)),
    ],
    ids=["field", "struct", "map"],
)
def test_a_decimal_keeps_every_digit(parquet, decimal, nest, nest_type):
    right, wrong = (nest(Decimal(f"{10**18 + n}.{'0' * decimal.scale}")) for n in (1, 60))
    path = parquet(right, nest_type(decimal))
    assert compare(path, path, "id").exact
    assert compare(path, [{"id": 1, "v": right}], "id").exact
    assert not compare(path, [{"id": 1, "v": wrong}], "id").exact
    found = compare(path, parquet(wrong, nest_type(decimal), "wrong"), "id")
    assert found.defects["incorrect"] == 1
    assert "1000000000000000001" in str(found)
    assert "1000000000000000060" in str(found)
    [message] = read_messages(path, ["id"])
    assert json.loads(message, parse_float=Decimal) == {"id": 1, "v": right}


def test_a_wide_decimal_is_refused_without_pyarrow(parquet, monkeypatch):
    monkeypatch.setattr("rig.oracle.formats.parquet.find_spec", lambda name: None)
    with pytest.raises(BadInput, match=r"Install stream-rig\[parquet]"):
        compare(parquet(Decimal(1), WIDE), [], "id")


@pytest.mark.parametrize(
    ("value", "kind", "equal", "unequal"),
    [
        (7.0, pa.float64(), ["7", "7.00", "7e0"], ["007", " 7", "7.0000000000000001", "70"]),
        (0.1, pa.float64(), ["0.1", "0.10000000000000001"], ["0.100000000000000001"]),
        (0.1, pa.float32(), ["0.1", "0.10000000149011612"], ["0.100000002"]),
        (2.0**53, pa.float64(), ["9007199254740992"], ["9007199254740993"]),
        (1e16, pa.float64(), ["10000000000000000", "1E16"], ["-1e16"]),
        (-0.0, pa.float64(), ["0", "-0"], ["1e-999"]),
        (float("inf"), pa.float64(), ["inf", "Infinity"], ["1e999", ""]),
        (float("nan"), pa.float64(), ["nan", "NaN"], [""]),
        (7, pa.int64(), ["7"], ["007", "7.0"]),
        (Decimal("-0.50"), pa.decimal128(2, 2), ["-0.50"], ["-0.5"]),
        (True, pa.bool_(), ["t", "True", "TRUE", "1"], ["f", "2", ""]),
        (
            NOON,
            pa.timestamp("us"),
            ["2024-02-01 12:00:00.500000", "2024-02-01T12:00:00.500000000"],
            ["2024-02-01 12:00:00.5000001", "2024-02-01 12:00:00.5+01", "2024-02-01"],
        ),
        (
            NOON.replace(tzinfo=UTC),
            pa.timestamp("ns", "UTC"),
            ["2024-02-01 12:00:00.500Z", "2024-02-01 13:00:00.5+01:00"],
            ["2024-02-01 12:00:00.500000001Z", "2024-02-01 12:00:00.5"],
        ),
        (time(12), pa.time64("us"), ["12:00:00.000000"], ["12:00:00.0000001"]),
    ],
    ids=str,
)
def test_a_cell_is_read_as_the_typed_sides_type(tmp_path, value, kind, equal, unequal):
    for cells, wrong in ((equal, 0), (unequal, len(unequal))):
        ids = range(len(cells))
        table = pa.table({"id": ids, "v": pa.array([value] * len(cells), kind)})
        pq.write_table(table, tmp_path / "typed")
        (tmp_path / "text").write_text("id,v\n" + "".join(f"{n},{cells[n]}\n" for n in ids))
        found = compare(tmp_path / "typed", tmp_path / "text", "id")
        assert sum(found.defects.values()) == wrong, found


def test_csv_from_pyarrow_and_from_python_equals_the_parquet(tmp_path):
    rows = [
        {"id": 1.0, "ok": True, "at": NOON, "utc": NOON.replace(tzinfo=UTC), "clock": time(1)},
        {"id": 1e-7, "ok": False, "at": datetime(9999, 1, 1), "utc": None, "clock": NOON.time()},
    ]
    table = pa.Table.from_pylist(rows)
    pq.write_table(table, tmp_path / "parquet")
    pyarrow.csv.write_csv(table, tmp_path / "arrow")
    with (tmp_path / "python").open("w") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    for other in (tmp_path / "arrow", tmp_path / "python", rows):
        assert compare(other, tmp_path / "parquet", "id").exact


def test_a_json_string_is_still_not_a_float(parquet):
    assert compare(parquet(1.0, pa.float64()), [{"id": 1, "v": 1}], "id").exact
    assert not compare(parquet(1.0, pa.float64()), [{"id": 1, "v": "1.0"}], "id").exact


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        ({"b": 2.0, "a": None}, pa.struct([("b", pa.float32()), ("a", pa.string())])),
        ([("b", 2), ("a", None)], pa.map_(pa.string(), pa.int8())),
        ('{ "a": null, "b": 2.0 }', pa.json_()),
    ],
    ids=str,
)
def test_nested_parquet_has_the_equality_of_json(parquet, value, kind):
    assert compare(parquet(value, kind), [{"id": 1, "v": {"b": 2}}], "id").exact
    assert not compare(parquet(value, kind), [{"id": 1, "v": {"b": "2"}}], "id").exact


def test_empty_and_null_collections_differ(parquet):
    path = parquet([[], None, [None]], pa.list_(pa.list_(pa.int8())))
    assert list(read_messages(path, [])) == [b'{"id":1,"v":[[],null,[null]]}']


def test_names_that_differ_only_in_case_are_two_columns(tmp_path):
    (path := tmp_path / "table").write_text("id,e,E\n1,,5\n")
    assert compare(path, [{"id": 1, "E": 5}], "id").exact
    assert not compare(path, [{"id": 1, "e": 5}], "id").exact


def test_more_fields_take_no_more_queries_and_only_linearly_more_sql(monkeypatch):
    query, costs = Database.query, []

    def recorded(database, sql):
        costs[-1].append(len(sql))
        return query(database, sql)

    monkeypatch.setattr(Database, "query", recorded)
    for width in (50, 100):
        costs.append([])
        expected, observed = ({"id": 1, **{f"f{n}": v for n in range(width)}} for v in (1.5, 2.5))
        assert len(compare([expected], [observed], "id").differing) == width
    assert len(costs[0]) == len(costs[1])
    assert sum(costs[1]) < 2.1 * sum(costs[0])
