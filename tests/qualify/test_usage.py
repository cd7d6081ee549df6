"""What needs no server: misuse, the input file, the plan, narrowing and the log."""

import json
import os
import sys

import duckdb
import pytest

from rig.adapters.kafka.input import Input
from rig.oracle import BadInput
from rig.qualify.pipeline.log import Log
from rig.qualify.spec.file_job import FileJob
from rig.qualify.spec.spec import Spec


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"workload": "cpy"}, "No workload is called 'cpy'; choose from copy"),
        ({"workload": "absent.py:Mine"}, "Cannot load absent.py:Mine"),
        ({"workload": "json:loads"}, "not a subclass"),
        ({"workload": None}, "either --workload, or --input"),
        ({"workload": None, "input": "in.csv"}, "--input needs --key"),
        ({"workload": None, "input": "absent.csv", "key": "id"}, "absent.csv does not exist"),
        ({"workload": None, "input": "in.csv", "key": "n"}, "no column 'n'.*--table"),
        ({"claim": "twice"}, "No claim is called"),
        ({"skip": ["zombi"]}, "No fault is called 'zombi'"),
        ({"replay": ["kill-after"]}, "kill-after:STORE.REQUEST"),
        ({"replay": ["error:redis.SET"]}, "The stores: disk, kafka, postgres"),
        ({"replay": ["kill:postgres"]}, "as kill alone"),
        ({"replay": ["kill:worker"]}, "as kill alone"),
        ({"replay": ["sigterm:nonsense"]}, "as sigterm alone"),
        ({"replay": ["kill@3"]}, "as kill alone"),
        ({"replay": ["kill~start~kill"]}, "start must come first"),
        ({"shard": "3/2"}, "K from 1 to N"),
        ({"allow": "duplicate"}, "--allow takes `stall`"),
        ({"lanes": 0}, "--lanes must be above 0"),
        ({"ignore": "ID"}, "is a key column"),
        ({"instances": 0}, "--instances must be above 0"),
        ({"to": "kafka", "table": "id int"}, "--table is for a store with tables"),
        ({"table": "id nonsense"}, "postgres refused the table"),
        ({"command": ["no-such-program"]}, "Cannot run 'no-such-program'"),
        ({"command": "python x.py"}, "separate words"),
        ({"command": ["echo", "{RIG_KAFKA}"]}, "there are only RIG_INPUT, "),
        ({"folder": "."}, "is in use"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_misuse_is_named(qualify, tmp_path, monkeypatch, options, complaint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text("id\n1\n2\n3\n")
    usual = {"command": [sys.executable], "workload": "copy", "to": "postgres"}
    with pytest.raises(BadInput, match=complaint):
        qualify(**usual | options)


def test_the_command_exits_with_2_on_misuse_and_spares_the_input(start_rig, tmp_path):
    (tmp_path / "result.json").write_text("precious")
    rig = start_rig("redis")
    rig.qualify("--input result.json --key id --to redis", ["true"])
    assert rig.wait() == 2
    assert "would overwrite the input" in rig.printed
    assert (tmp_path / "result.json").read_text() == "precious"


def messages(path, partition_by=None):
    spec = Spec(command=["true"], input=path, key="id", partition_by=partition_by, to="redis")
    job = FileJob(spec, [Input], path.parent)
    return list(job.messages(0, job.size))


def test_json_lines_are_fed_as_they_are_written(tmp_path):
    lines = [b'{"id": 3, "x": 1.50}', b'{"x":null,"id":9007199254740993}', b'{"id": 1, "y": [1]}']
    (path := tmp_path / "in").write_bytes(b"\xef\xbb\xbf" + b"\r\n\r\n".join(lines))
    assert [message.value for message in messages(path)] == lines


def test_csv_cells_stay_text(tmp_path):
    (path := tmp_path / "in.csv").write_text('Orders\nID;note;\n007;"a;b";\n2;;\n1;"";\n')
    assert [json.loads(message.value) for message in messages(path)] == [
        {"ID": "007", "note": "a;b"},
        {"ID": "2", "note": None},
        {"ID": "1", "note": ""},
    ]


def test_parquet_keeps_its_types_and_order_and_a_key_keeps_its_partition(tmp_path):
    path = tmp_path / "in.parquet"
    duckdb.sql("SELECT range AS id, range % 10 AS who FROM range(1000)").write_parquet(str(path))
    fed = messages(path, "who")
    assert [json.loads(m.value) for m in fed] == [{"id": n, "who": n % 10} for n in range(1000)]
    assert len({(message.key, message.partition) for message in fed}) == 10
    assert len({message.partition for message in fed}) > 1


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{"id": 1}\n{"id": \n{"id": 3}\n', "line 2"),
        ("id,x\n1,2\n3,4,5\n6,7\n8,9\n", "line 3"),
        ('{"id": 1}\n{"id": 2}\n\n{"id": NaN}\n', "line 4"),
        ("id,x\n", "has 0 rows"),
    ],
)
def test_no_row_of_the_input_is_dropped_in_silence(tmp_path, text, complaint):
    (path := tmp_path / "in").write_text(text)
    with pytest.raises(BadInput, match=complaint):
        messages(path)


def test_a_password_that_straddles_two_reads_is_still_removed(tmp_path):
    reads = []
    reader, writer = os.pipe()

    def redact(text):
        if not reads:
            os.write(writer, b"ret and on")
            os.close(writer)
        reads.append(text)
        return text.replace("secret", "***")

    log = Log(tmp_path / "log", redact)
    os.write(writer, b"\xff" * 2000 + b"sec")
    log.follow(os.fdopen(reader, "rb"))
    log.close()
    assert len(reads) == 2
    assert (tmp_path / "log").read_bytes() == b"\xff" * 2000 + b"*** and on"
