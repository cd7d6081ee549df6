"""What the requests of Redis, MongoDB and S3 touch, and how much they matter."""

import hashlib
import struct

import bson
import pytest

from rig.faults.wire.request import Role
from tests.unit.wire.test_framing import Talk
from tests.unit.wire.test_kafka_sites import beside


def site(call):
    mark = "!" if call.role is Role.COMMIT or call.lingers else "+" * (call.role is Role.WRITE)
    return "+".join(sorted(call.touches)) + " " + (mark or "read")


def resp(line):
    words = [word.encode() for word in line.split()]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("SET order:17 secret", "order:* !"),
        ("hget offsets secret", "offsets read"),
        ("MSET a:1 secret b:2 secret a:3 secret", "a:*+b:* !"),
        ("MSETEX 2 a secret b secret EX 5", "a+b !"),
        ("DEL a b", "a+b !"),
        ("SMOVE a b secret", "a+b !"),
        ("BLPOP a b 0", "a+b !"),
        ("BLMPOP 0 2 a b LEFT", "a+b !"),
        ("XGROUP CREATE events secret $", "events !"),
        ("XREAD COUNT 5 STREAMS a b 0 $", "a+b read"),
        ("XREADGROUP GROUP streams secret STREAMS a >", "a !"),
        ("FCALL apply_batch 1 totals secret", "apply_batch+totals !"),
        ("JSON.SET doc:1 $ secret", "doc:* !"),
        ("SCRIPT LOAD secret", " read"),
        ("ACL SETUSER secret", " !"),
        ("EVAL", " !"),
        ("FCALL f many secret", "f !"),
    ],
)
def test_a_redis_command_touches_the_patterns_of_its_keys(command, expected):
    for request in (resp(command), command.encode() + b"\r\n"):
        assert [site(call) for call in Talk("redis").ask(request)] == [expected]


def test_exec_touches_what_it_wrote():
    def last(*commands):
        return site(talk.ask(*map(resp, commands))[-1])

    talk = Talk("redis")
    assert last("MULTI", "SET dropped 1", "DISCARD", "MULTI", "GET a", "INCR n:1") == "n:* +"
    assert last("HSET offsets 0 5", "EXEC") == "n:*+offsets !"
    assert last("MULTI", "GET a", "EXEC") == " read"


def test_a_script_has_one_name_however_it_is_called():
    digest = hashlib.sha1(b"script").hexdigest()
    calls = Talk("redis").ask(resp("EVAL script 1 k secret"), resp(f"EVALSHA {digest.upper()} 1 k"))
    assert {site(call) for call in calls} == {f"k+script-{digest[:8]} !"}


def test_scripts_with_values_pasted_in_make_a_bounded_number_of_sites():
    calls = Talk("redis").ask(*[resp(f"EVAL return({n}) 0") for n in range(200)])
    assert len({site(call) for call in calls}) == 33


def op_msg(command, **sequences):
    body = bytes(5) + bson.encode(command)
    for name, documents in sequences.items():
        rows = name.encode() + b"\0" + b"".join(map(bson.encode, documents))
        body += b"\1" + struct.pack("<i", len(rows) + 4) + rows
    return struct.pack("<iiii", len(body) + 16, 1, 0, 2013) + body


def aggregation(stage):
    return op_msg({"aggregate": "source", "pipeline": [{"$match": {}}, stage]})


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (op_msg({"insert": "orders"}, documents=[{"k": 1}]), "orders !"),
        (op_msg({"insert": "orders", "documents": [{"autocommit": False}]}), "orders !"),
        (op_msg({"find": "tmp_81723", "filter": {"k": "$out"}}), "tmp_* read"),
        (op_msg({"getMore": 7, "collection": "orders"}), "orders read"),
        (aggregation({"$limit": 1}), "source read"),
        (aggregation({"$out": "target"}), "target !"),
        (aggregation({"$out": {"db": "d", "coll": "target"}}), "target !"),
        (aggregation({"$merge": "target"}), "target !"),
        (aggregation({"$merge": {"into": "target"}}), "target !"),
        (aggregation({"$merge": {"into": {"db": "d", "coll": "target"}}}), "target !"),
        (op_msg({"bulkWrite": 1}, ops=[{}], nsInfo=[{"ns": "d.a"}, {"ns": "d.b.c"}]), "a+b.c !"),
        (op_msg({"bulkWrite": 1, "nsInfo": [{"ns": "d.a"}]}), "a !"),
        (op_msg({"renameCollection": "d.a", "to": "d.b"}), "a+b !"),
        (op_msg({"createUser": "secret"}), " !"),
        (op_msg({"find": "t", "comment": bson.DatetimeMS(2**60)}), "t read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mongo_command_touches_its_collections(message, expected):
    assert [site(call) for call in Talk("mongo").ask(message)] == [expected]


def test_a_mongo_commit_touches_what_its_transaction_wrote_on_any_connection():
    def send(name, value=1, session=1, number=1):
        within = {"lsid": {"id": session}, "txnNumber": number, "autocommit": False}
        [call] = beside(talk).ask(op_msg({name: value, **within}))
        return call

    talk = Talk("mongo")
    assert site(send("insert", "orders")) == "orders +"
    send("find", "prices")
    send("insert", "beats", session=2)
    send("update", "offsets")
    first, again = send("commitTransaction"), send("commitTransaction")
    assert site(first) == site(again) == "offsets+orders !"
    assert (first.contended, again.contended) == (True, False)
    send("insert", "audit", number=2)
    assert site(send("commitTransaction", number=2)) == "audit !"


DELETE = "<Delete xmlns='s3'><Object><Key>a/1</Key></Object><Object><Key>b</Key></Object></Delete>"


@pytest.mark.parametrize(
    ("line", "body", "expected"),
    [
        ("PUT /bucket/out/part%3D7/00012.jsonl", "secret", "out/part=*.jsonl !"),
        ("GET /bucket/state?versionId=secret", "", "state read"),
        ("GET /bucket?list-type=2&prefix=out%2F7", "", "out/* read"),
        ("POST /bucket/k?uploads", "", "k !"),
        ("PUT /bucket/k?uploadId=secret&partNumber=1", "secret", "k +"),
        ("DELETE /bucket/k?uploadId=secret", "", "k !"),
        ("POST /bucket?delete", DELETE, "a/*+b !"),
        ("POST /bucket?delete", "<", " !"),
        ("PUT http://host/bucket/k", "", "k !"),
    ],
)
def test_an_s3_request_touches_the_pattern_of_its_key(line, body, expected):
    request = f"{line} HTTP/1.1\r\nHost: h\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    assert [site(call) for call in Talk("s3").ask(request.encode())] == [expected]
