"""Debezium on Kafka Connect, from Postgres's log to a topic, as its example describes it."""

import shutil

import pytest

from tests.subjects.environments import EXAMPLES, build_with_maven

pytestmark = [
    pytest.mark.nightly,
    pytest.mark.skipif(not shutil.which("psql"), reason="needs psql"),
]


def test_the_topic_ends_as_a_copy_of_the_table(qualify):
    build_with_maven("debezium")
    result = qualify("debezium", file=EXAMPLES / "debezium/rig.toml", budget=120)
    assert result.passed, result
