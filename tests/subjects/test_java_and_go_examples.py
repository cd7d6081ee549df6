"""The examples in Java and Go keep their claims, and an older release shows its known bug."""

import shutil

import pytest

from tests.subjects.builds import built, built_with_releases

pytestmark = pytest.mark.nightly

needs_psql = pytest.mark.skipif(not shutil.which("psql"), reason="needs psql")

BUDGET = 120


@pytest.mark.parametrize(
    "name",
    [
        "connect-mongo",
        pytest.param("debezium", marks=needs_psql),
        "debezium-mysql",
        "franz-go",
        "kafka-go",
        "sarama",
        "spark",
        "spring-kafka",
    ],
)
def test_the_example_keeps_its_claim(qualify, name):
    result = qualify(name, file=built(name) / "rig.toml", budget=BUDGET)
    assert result.passed, result


@pytest.mark.parametrize("example", ["kafka-streams", "flink"])
def test_the_engine_is_exactly_once(qualify, example):
    result = qualify("exactly-once", file=built(example) / "rig.toml", budget=BUDGET)
    assert result.passed, result


@needs_psql
def test_a_default_run_finds_that_debezium_skips_rows_that_share_a_position(qualify, tmp_path):
    """https://github.com/debezium/debezium/pull/7531"""
    releases = {"debezium-connector-postgres": "3.5.0.Final", "connect-runtime": "4.1.2"}
    affected = built_with_releases("debezium", tmp_path, releases)
    # Only a run of inserts becomes a COPY, whose rows have one position in the log.
    options = {"workload": "copy", "narrow": False}
    found = qualify("debezium", file=affected / "rig.toml", **options)
    assert found.forbidden == ["missing"], found
    fault = found.findings[0].faults[-1]
    mended = qualify("debezium", file=built("debezium") / "rig.toml", replay=[fault], **options)
    assert mended.passed, mended
