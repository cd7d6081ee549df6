"""Compressed files, folders and patterns, as sides of a comparison and as input."""

import bz2
import gzip
import json
import lzma
from decimal import Decimal

import duckdb
import pytest

from rig.oracle import BadInput, compare, messages
from rig.oracle.messages import column_types, read_messages

ROWS = [{"id": "1", "v": "a"}, {"id": "2", "v": "b"}, {"id": "3", "v": "c"}]
CSV = b"id,v\n1,a\n2,b\n3,c\n"
LINES = [json.dumps(row).encode() + b"\n" for row in ROWS]


def zstd(data):
    """One frame with one raw block, made without the library that reads it."""
    return (
        b"\x28\xb5\x2f\xfd\x20"
        + bytes([len(data), *(len(data) << 3 | 1).to_bytes(3, "little")])
        + data
    )


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            duckdb.sql(content).write_parquet(str(folder / name))
        else:
            (folder / name).write_bytes(content)


def check(path, rows=ROWS):
    assert compare(rows, path, "id").exact
    assert compare(path, rows[1:], "id").defects["missing"] == 1
    assert list(map(json.loads, read_messages(path, ["id"]))) == rows


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_a_compressed_file_is_read_to_its_last_member_or_refused(tmp_path, compress):
    whole = compress(LINES[0]) + compress(LINES[1] + LINES[2])
    save(tmp_path, {"csv": compress(CSV), "json": whole, "cut": whole[:-4]})
    check(tmp_path / "csv")
    check(tmp_path / "json")
    with pytest.raises(BadInput, match=r"Cannot decompress .*cut"):
        compare(ROWS, tmp_path / "cut", "id")


@pytest.mark.parametrize("pattern", ["", "*", "**", "**/part-*"])
def test_parts_may_differ_in_format_and_layout(tmp_path, pattern):
    parts = {
        "part-2.gz": gzip.compress(b"v;id\na;1\n"),
        "part-10": LINES[1],
        "part-11": b"",
        "sub/part-0": "SELECT 'c' AS v, '3' AS id",
        "_SUCCESS": b"done",
        ".part-2.crc": b"\0",
        "_temporary/part-2": LINES[0],
    }
    save(tmp_path, parts)
    check(tmp_path / pattern)


def test_a_row_in_two_parts_is_a_duplicate(tmp_path):
    save(tmp_path, {"a": CSV, "b": b"id,v\n3,c\n", "c": b"id,v\n\n4\n"})
    found = compare(ROWS, tmp_path, "id")
    assert (found.defects["duplicate"], found.defects["foreign"]) == (1, 1)
    assert f"line 3 of {tmp_path / 'c'}" in str(found)


def test_parquet_parts_are_not_cast_to_one_type(tmp_path):
    save(tmp_path, {"a": "SELECT 1 id, 0.5::DOUBLE v", "b": "SELECT 2 id, 9007199254740993 v"})
    for number, exact in ((9007199254740993, True), (9007199254740992, False)):
        assert compare([{"id": 1, "v": 0.5}, {"id": 2, "v": number}], tmp_path, "id").exact == exact


def test_a_partition_folder_is_a_column(tmp_path):
    save(tmp_path, {"v=a/0": b'{"id":"1"}', "v=b/0": b"id\n2\n", "v=%63/0": "SELECT '3' AS id"})
    check(tmp_path, [ROWS[2], *ROWS[:2]])
    (tmp_path / "v=a").rename(tmp_path / "v=z")
    assert compare(ROWS, tmp_path, "id").defects["incorrect"] == 1


def test_what_cannot_be_read_as_parts_is_refused(tmp_path):
    assert compare(ROWS, tmp_path, "id").defects["missing"] == 3
    with pytest.raises(BadInput, match="No file matches"):
        compare(ROWS, tmp_path / "*.csv", "id")
    save(tmp_path, {"part": CSV, "_delta_log/0.json": b"{}"})
    with pytest.raises(BadInput, match="Delta table"):
        compare(ROWS, tmp_path, "id")


@pytest.mark.parametrize(
    "content",
    [b"{oops" * 300, gzip.compress(b"\n" * 10**6), b"{}\n" * 11, "SELECT repeat('x', 1001) AS id"],
    ids=["unparsed", "compressed", "rows", "parquet"],
)
def test_a_large_input_is_refused_with_the_limit(tmp_path, monkeypatch, content):
    monkeypatch.setattr(messages, "MAX_BYTES", 1000)
    monkeypatch.setattr(messages, "MAX_ROWS", 10)
    save(tmp_path, {"input": content})
    with pytest.raises(BadInput, match="over the limit for an input, which is 10 rows"):
        list(read_messages(tmp_path / "input", ["id"]))


def test_a_huge_input_is_refused_under_the_real_limit(tmp_path):
    with (tmp_path / "input").open("wb") as file:
        file.truncate(2 * 10**9)
    with pytest.raises(BadInput, match="5,000,000 rows or 1000 MB"):
        list(read_messages(tmp_path / "input", ["id"]))


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["1", "null", "9223372036854775807"], int),
        (["1", "9223372036854775808"], Decimal),
        (["1", "12345678901234567.01"], Decimal),
        (["0.5", "1e300"], float),
        (["12345678901234567.01", "1e300"], str),
        (["true", "null"], bool),
        (["true", "1"], str),
        (["[1]", "1"], str),
        (["null"], str),
    ],
)
def test_a_column_holds_each_of_its_values_exactly(values, kind):
    assert column_types([f'{{"v": {value}}}'.encode() for value in values]) == {"v": kind}


@pytest.mark.parametrize("ending", [b"\r", b"\r\n", b"\n\n"])
def test_messages_are_the_lines_of_an_input_whatever_their_endings(tmp_path, ending):
    save(tmp_path, {"input": b"".join(LINES).replace(b"\n", ending)})
    assert list(read_messages(tmp_path / "input", ["id"])) == [line.strip() for line in LINES]
