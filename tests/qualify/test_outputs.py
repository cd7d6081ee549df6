"""What the rig reads back from each store is exactly what a pipeline put there."""

import gzip
import json
from contextlib import closing
from decimal import Decimal
from importlib import import_module

import pytest
from bson import Decimal128, Int64

from rig.adapters._output import Shape, output_class
from rig.oracle import as_line, compare
from rig.oracle.messages import column_types

INPUT = [
    b'{"id":1,"total":12345678901234567.01}',
    b'{"id":2,"total":12345678901234567.99}',
    b'{"id":3,"total":18446744073709551617}',
    b'{"id":4,"total":0.000000000000000000000000000001}',
]
ROWS = [json.loads(line, parse_float=Decimal) for line in INPUT]


@pytest.fixture
def output_in():
    made = []

    def output_in(store, namespace, columns=None, definition=None):
        shape = Shape(columns or column_types(INPUT), ["id"], True, definition)
        made.append(output := output_class(store)(namespace, shape))
        output.create()
        return output

    yield output_in
    for output in made:
        output.close()


def connect(store, namespace, **options):
    return import_module(f"rig.servers.recipes.{store}").connect(namespace.direct_url, **options)


def execute(store, namespace, *statements):
    connection = connect(store, namespace)
    with connection.cluster if store == "cassandra" else connection:
        for statement in statements:
            (connection if store == "cassandra" else connection.cursor()).execute(statement)
        if store == "mysql":
            connection.commit()


def assert_holds(output, rows):
    found = compare(rows, output.read(), "id")
    assert found.exact, found


def check_table(store, namespace, output_in):
    output = output_in(store, namespace)
    inserts = [f"INSERT INTO output (id, total) VALUES ({r['id']}, {r['total']})" for r in ROWS]
    execute(store, namespace, *inserts)
    for _ in range(10):  # A driver prepares a statement that it has run often.
        assert_holds(output, INPUT)
    altered = "ALTER TABLE output ADD note text", "UPDATE output SET note = 'new' WHERE id = 1"
    execute(store, namespace, *altered)
    assert_holds(output, [{**ROWS[0], "note": "new"}, *ROWS[1:]])


def test_postgres_keeps_numbers_and_is_read_after_alter_table(postgres, output_in):
    check_table("postgres", postgres, output_in)


@pytest.mark.nightly
def test_mysql_keeps_numbers_and_is_read_after_alter_table(mysql, output_in):
    check_table("mysql", mysql, output_in)


@pytest.mark.nightly
def test_cassandra_keeps_numbers_and_is_read_after_alter_table(cassandra, output_in):
    check_table("cassandra", cassandra, output_in)


def test_a_float_column_in_postgres_rounds_no_other(postgres, output_in):
    definition = "id int, ratio float8, doc jsonb"
    output = output_in("postgres", postgres, {"id": int, "ratio": float}, definition)
    execute("postgres", postgres, "INSERT INTO output VALUES (1, 1, '[12345678901234567.01]')")
    for _ in range(10):
        assert_holds(output, ['{"id":1,"ratio":1.0,"doc":[12345678901234567.01]}'])
    execute("postgres", postgres, "ALTER TABLE output DROP doc")
    assert_holds(output, [{"id": 1, "ratio": 1.0}])


@pytest.mark.nightly
def test_mysql_floats_are_not_rounded_and_its_json_is_nested(mysql, output_in):
    output = output_in("mysql", mysql, definition="id int, v float, doc json")
    execute("mysql", mysql, "INSERT INTO output VALUES (1, 0.1, '[2]'), (2, 16777218, NULL)")
    assert_holds(output, [{"id": 1, "v": 0.1, "doc": [2]}, {"id": 2, "v": 16777218.0}])


def test_mongo_numbers_stay_numbers_at_any_depth(mongo, output_in):
    output = output_in("mongo", mongo)
    item = {"qty": Int64(4), "prices": [Decimal128("12345678901234567.01")]}
    with connect("mongo", mongo) as client:
        client.get_default_database().output.insert_one({"id": Int64(1), "item": item})
    assert list(map(as_line, output.read())) == [
        b'{"id":1,"item":{"qty":4,"prices":[12345678901234567.01]}}'
    ]


def test_redis_fields_keep_their_digits(redis, output_in):
    output = output_in("redis", redis)
    with connect("redis", redis) as client:
        for row in ROWS:
            client.xadd("output", {name: str(value) for name, value in row.items()})
    assert_holds(output, INPUT)


def test_only_published_objects_under_the_prefix_are_s3_output(s3, output_in):
    output = output_in("s3", s3)
    others = ["output-offsets/0", "output_tmp/a", "output.checkpoint", "output/_temporary/a"]
    objects = {"output/a": INPUT[0], "output/0/b.gz": gzip.compress(b"\n".join(INPUT[1:]))}
    with closing(connect("s3", s3, **s3.options)) as client:
        for key, body in (objects | dict.fromkeys(others, INPUT[0])).items():
            client.put_object(Bucket=s3.bucket, Key=key, Body=body)
        assert_holds(output, INPUT)
        client.put_object(Bucket=s3.bucket, Key="output/c.gz", Body=gzip.compress(INPUT[0])[:-4])
    found = compare(INPUT, output.read(), "id")
    assert found.defects["foreign"] == 1
    assert "Cannot decompress c.gz" in str(found)
