"""Each fault of a cluster finds a flaw that the faults nearest to it on one broker do not."""

import sys

import pytest

from rig.qualify.record.history import Status
from tests.qualify.support import fired, pipeline

nightly = pytest.mark.nightly
COPY = {"workload": "copy", "to": "kafka", "settle": 0.5, "watch": 0, "seed": 1}
LOSSLESS = {**COPY, "claim": "at-least-once", "narrow": False}
FAMILIES = ["leader-kill", "leader-freeze", "leader-cut-off", "leader-move"]
NEAREST = "server-restart server-pause black-hole hold drop-reply reset transient-error hang-kill"
FLAWED = ["acks-from-the-leader", "trusts-the-successor", "redials-the-dead", "nags-the-deposed"]


@pytest.mark.parametrize(
    ("design", "family"),
    [
        ("acks-from-the-leader", "leader-cut-off"),
        pytest.param("trusts-the-successor", "leader-freeze", marks=nightly),
    ],
)
def test_rows_that_a_deposed_leader_took_are_missed(qualify, design, family):
    fault = f"{family}:kafka.Produce/output"
    result = qualify(pipeline("failover", design), brokers=3, replay=[fault], **LOSSLESS)
    assert result.forbidden == ["missing"], result
    assert result.findings[0].faults == [fault]
    assert "took over" in result.faults[0].proof


@nightly
@pytest.mark.parametrize(
    ("design", "family"), [("redials-the-dead", "leader-kill"), ("nags-the-deposed", "leader-move")]
)
def test_a_client_that_stays_with_the_old_leader_stalls(qualify, design, family):
    fault = f"{family}:kafka.Produce/output"
    command = pipeline("failover", design)
    result = qualify(command, brokers=3, replay=[fault], deadline=20, **LOSSLESS)
    assert result.verdict == "FAIL", result
    assert [(found.kinds, found.faults) for found in result.findings] == [(["stall"], [fault])]


@nightly
@pytest.mark.parametrize("design", FLAWED)
def test_one_broker_hides_the_flaw(qualify, design):
    result = qualify(pipeline("failover", design), only=NEAREST.split(), outage=3, **LOSSLESS)
    assert result.passed, result
    assert {"server-restart:kafka", "server-pause:kafka"} <= {*fired(result)}


@nightly
def test_a_client_that_follows_the_leader_survives_them_all(qualify):
    faults = [f"{family}:kafka.Produce" for family in FAMILIES]
    command = pipeline("failover", "follows-the-leader")
    result = qualify(command, brokers=3, replay=faults, **LOSSLESS)
    assert result.passed, result
    assert fired(result) == faults


@nightly
def test_transactions_survive_the_loss_of_each_leader_and_coordinator(qualify):
    command = pipeline("correct", "transactions", "kafka", "copy")
    # librdkafka hangs when the broker that it remembers as the group's coordinator is gone.
    only = [*FAMILIES, "kill"]  # A kill leads to the sites of a start-up without a new cluster.
    result = qualify(command, brokers=3, only=only, allow="stall", deadline=30, **COPY)
    assert result.passed, result
    done = {(cell.family, cell.place) for cell in result.coverage if cell.status is Status.DONE}
    places = ["Fetch", "Produce/output%pending", "TxnOffsetCommit/input%pending"]
    places += ["EndTxn/output"]
    assert {(family, f"kafka.{place}") for family in FAMILIES for place in places} <= done
    proofs = " ".join(fault.proof for fault in result.faults if fault.fired)
    for role in ("leader", "group coordinator", "transaction coordinator"):
        assert f", the {role}, " in proofs


@nightly
def test_a_record_that_the_rig_did_not_count_is_not_blamed_on_the_pipeline(qualify):
    """The setup stands for a failover that made the rig's own producer repeat a batch."""
    script = """
import os, confluent_kafka
producer = confluent_kafka.Producer({"bootstrap.servers": os.environ["RIG_KAFKA_URL"]})
producer.produce(os.environ["RIG_INPUT"], '{"id": -5, "account": "a", "amount": 1, "ts": 1}')
producer.flush()
"""
    setup = [sys.executable, "-c", script]
    command = pipeline("failover", "follows-the-leader")
    result = qualify(command, brokers=3, replay=["kill"], setup=setup, **LOSSLESS)
    assert result.verdict == "INCONCLUSIVE", result
    assert result.reason == "The input differs from what the rig has sent by +1 records."
