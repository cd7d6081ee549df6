import argparse
import json

import duckdb
import pytest

from rig.oracle import command

CLEAN = 'id,name,amount\n1,Zoë,1.50\n2,"b,c",20\n'


@pytest.fixture
def verify(tmp_path, capsys):
    """Runs the command on two files, given as text, bytes or a query to save as Parquet."""

    def save(name, content):
        path = tmp_path / name
        if isinstance(content, str) and content.startswith("SELECT"):
            duckdb.sql(content).write_parquet(str(path))
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    def verify(expected, observed, *options, name="observed"):
        parser = argparse.ArgumentParser()
        command.add_arguments(parser)
        files = [save("expected", expected), save(name, observed)]
        code = command.run(parser.parse_args([*files, "--key", "id", *options]))
        return code, "".join(capsys.readouterr())

    return verify


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "id;name;amount\n1;Zoë;1.50\n2;b,c;20",
        "id\tname\tamount\n1\tZoë\t1.50\n2\tb,c\t20\n",
        '\nid,name,amount\n\n1,Zoë,1.50\n,,\n  \n2,"b,c",20\n\n',
        'Amount, ID ,NAME\n20,2,"b,c"\n1.50,1,Zoë\n',
        "Orders, by id\n\n" + CLEAN,
        'sep=;\n"id";"name";"amount";\n"1";"Zoë";"1.50";\n"2";"b,c";"20";\n',
        '\ufeff{"ID":1,"name":"Zo\\u00eb","amount":1.50}\r\n\r\n{"amount":20,"ID":2,"name":"b,c"}',
        "SELECT * FROM (VALUES (1, 'Zoë', '1.50'), (2, 'b,c', '20')) t(id, name, amount)",
    ],
)
def test_files_as_people_save_them(verify, saved):
    assert (
        verify(CLEAN, saved) == verify(saved, CLEAN) == (0, "PASS: 2 rows expected, 2 observed\n")
    )


@pytest.mark.parametrize(
    ("expected", "observed"),
    [
        ("id,v\n1,007\n", "id,v\n1,7\n"),
        ("id,v\n1,007\n", '{"id":1,"v":7}'),
        ("id,v\n1,007\n", "SELECT 1 AS id, 7 AS v"),
        ("id,v\n1,\n", 'id,v\n1,""\n'),
        ("id,v\n1,\n", "id,v\n1,NULL\n"),
        ("id,v\n1,\n", '{"id":1,"v":""}'),
        ("id,v\n1,9007199254740993\n", "id,v\n1,9007199254740992\n"),
        ("SELECT 1 AS id, 9007199254740993 AS v", "SELECT 1 AS id, 9007199254740993::DOUBLE AS v"),
        ("SELECT 1 AS id, '7' AS v", "SELECT 1 AS id, 7 AS v"),
        ("SELECT 1 AS id, '' AS v", "SELECT 1 AS id, NULL::VARCHAR AS v"),
        ("SELECT 1 AS id, [1, 2] AS v", '{"id":1,"v":[2,1]}'),
        ("id,v\n1,a\n", "id\n1\n"),
        ("id\n1\n", "id,v\n1,a\n"),
    ],
)
def test_values_are_not_coerced_into_a_match(verify, expected, observed):
    code, output = verify(expected, observed)
    assert code == 1
    assert "1 incorrect" in output
    assert "Columns that differ: v" in output


def test_typed_formats_agree(verify):
    parquet = "SELECT 1::TINYINT AS id, 1.25 AS d, DATE '2024-02-01' AS t, {b: [1], a: true} AS s"
    lines = '{"id":1,"d":1.25,"t":"2024-02-01","s":{"a":true,"b":[1]}}'
    assert verify(parquet, lines)[0] == verify(parquet, parquet.replace("TINY", "BIG"))[0] == 0


def test_a_difference_of_form_is_pointed_out(verify):
    assert '"1.50" against "1,5"' in verify("id;v\n1;1.50\n", "id;v\n1;1,5\n")[1]
    assert 'The key {"id": 1} is not {"id": "1"}' in verify('{"id":1}', '{"id":"1"}')[1]
    assert r'"\xe9" against "e\u0301"' in verify("id,v\n1,\xe9\n", "id,v\n1,e\u0301\n")[1]


@pytest.mark.parametrize("row", ["3,c", "3,c,1,surplus", '3,"c'])
def test_a_row_that_does_not_fit_the_header_is_foreign(verify, row):
    code, output = verify(CLEAN, f"{CLEAN}{row}\n")
    assert code == 1
    assert "1 foreign" in output
    assert "line 4" in output


@pytest.mark.parametrize(
    ("expected", "observed", "message"),
    [
        (CLEAN + "1,x,3\n", CLEAN, '2 rows have {"id": "1"}'),
        ("key,v\n1,2\n", CLEAN, "expected has no column 'id'. Its columns are: key, v."),
        (CLEAN, '{"key":1}', "observed has no column 'id'"),
        (CLEAN + "3\n", CLEAN, "line 4 (missing columns)"),
        ('{"id":1}\n{"id":\n', CLEAN, "line 2"),
        (CLEAN, CLEAN.encode("utf-16"), "Save it as UTF-8"),
        (CLEAN, CLEAN.encode("cp1252"), "Save it as UTF-8"),
        (CLEAN, CLEAN.replace("\n", "\r\n", 1), "mixes line endings"),
        (CLEAN, "id,v,v\n1,2,3\n", "more than one column called 'v'"),
        (CLEAN, "1,Zoë,1.50\n" + CLEAN, "data above its header"),
        (CLEAN, '[\n  {"id": 1}\n]', "one JSON array"),
        ('{"id":1}\n{\n[\n', '{"id":1}\n{\n', "line 2"),
        (CLEAN, b"PAR1\0 cut short", "Cannot read"),
        pytest.param(CLEAN, CLEAN + "3,4," + "x" * 3_000_000, "limit of 2 MB", id="long"),
    ],
)
def test_bad_input_is_a_usage_error_that_names_the_cause(verify, expected, observed, message):
    code, output = verify(expected, observed)
    assert code == 2
    assert message in output


@pytest.mark.parametrize("nothing", ["", "id,name,amount\n"])
def test_no_output_never_passes(verify, nothing):
    assert "2 missing" in verify(CLEAN, nothing)[1]
    assert verify(nothing, nothing)[0] == 3


def test_a_path_is_not_a_pattern(verify):
    assert verify(CLEAN, CLEAN + "3,c,1\n", name="expecte[d]")[0] == 1


def test_ignored_columns_are_not_compared(verify):
    assert verify("id,at\n1,noon\n", "id,AT\n1,dusk\n", "--ignore", "at")[0] == 0


def test_json_result(verify, tmp_path):
    verify(CLEAN, CLEAN + "1,Zoë,1.50\n", "--json", str(tmp_path / "out.json"))
    result = json.loads((tmp_path / "out.json").read_text())
    assert result["verdict"] == "FAIL"
    assert result["defects"] == {
        "foreign": 0,
        "missing": 0,
        "conflicting": 0,
        "incorrect": 0,
        "duplicate": 1,
    }


def test_the_result_never_overwrites_an_input(verify, tmp_path):
    assert verify(CLEAN, CLEAN, "--json", str(tmp_path / "observed"))[0] == 2
    assert (tmp_path / "observed").read_text() == CLEAN


def test_the_result_is_never_one_of_the_parts(tmp_path):
    (tmp_path / "part").write_text(CLEAN)
    folder, result = str(tmp_path), tmp_path / "result.json"
    options = {"key": ["id"], "ignore": [], "json": result}
    assert command.run(argparse.Namespace(expected=folder, observed=folder, **options)) == 2
    assert not result.exists()
