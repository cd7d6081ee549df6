"""Each Python system in examples/ gets the verdict that docs/subjects.md gives it."""

import pytest

from tests.subjects.environments import EXAMPLES, activate_example

pytestmark = pytest.mark.nightly

REFUSALS = "error,partial-error,cold-error,second-failure"
"""aiokafka loses rows to these: see test_findings.py."""
PLANS = {
    "aiokafka/aiokafka": {"budget": 60, "skip": REFUSALS},
    "bytewax/bytewax": {"budget": 60},
    "celery/celery": {"replay": "kill-after:redis.BRPOP"},
    "dbos/dbos": {"budget": 100, "skip": "kill-between"},
    "dlt/dlt": {"replay": "sigterm,kill-after:warehouse.COMMIT/warehouse_staging.events"},
    "dramatiq/dramatiq": {"budget": 90},
    "faststream/kafka": {"budget": 100},
    "faststream/redis": {"budget": 60},
    "kafka-python/kafka-python": {"budget": 120},
    "pathway/pathway": {"replay": "hang-kill:kafka.Produce"},
    "quix/at-least-once": {"budget": 60},
    "quix/exactly-once": {"budget": 60},
    "saq/saq": {"replay": "kill-before:redis.RPUSH,sigterm"},
    "taskiq/taskiq": {"budget": 60},
}


@pytest.mark.parametrize("name", PLANS)
def test_it_keeps_its_claim_but_for_its_known_findings(qualify, monkeypatch, name):
    example, pipeline = name.split("/")
    activate_example(monkeypatch, example)
    result = qualify(pipeline, file=EXAMPLES / example / "rig.toml", narrow=False, **PLANS[name])
    assert result.passed, result
