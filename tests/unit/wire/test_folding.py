import pytest

from rig.faults.wire.folding import Folding

FOLD = Folding({"rig_0a1b2c": "job"}, values=["alice", "New York"])


@pytest.mark.parametrize(
    ("name", "folded"),
    [
        ("orders_v2", "orders_v2"),
        ("alice", "alice"),
        ("staging_20270102_8271", "staging_*"),
        ("tmp_a9f3b2c1", "tmp_*"),
        ("tool_tmp_vUsNtQhYT", "tool_tmp_*"),
        ("tmp_orders", "tmp_orders"),
        ("rig_0a1b2c-dlq", "job-dlq"),
        ("a,b c..d@2~", "a_b_c_.d_2_"),
    ],
)
def test_a_name_loses_only_what_is_generated(name, folded):
    assert FOLD.name(name) == folded


@pytest.mark.parametrize(
    ("key", "folded"),
    [
        ("job:offsets", "job:offsets"),
        ("output:alice", "output:*"),
        ("output/3/000000000042.jsonl", "output/*.jsonl"),
        ("parts/abcdefab-abcd-abcd-abcd-abcdefabcdef.json", "parts/*.json"),
    ],
)
def test_a_key_keeps_no_value(key, folded):
    assert FOLD.key(key) == folded
