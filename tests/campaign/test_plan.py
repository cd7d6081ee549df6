"""The choice of faults and the reading of their proof, which need no server."""

from collections import Counter
from itertools import islice
from random import Random

from rig.adapters.files import FileSink
from rig.adapters.kafka.two_phase import KafkaTwoPhaseSink
from rig.qualify.campaign.attacks import chosen, schedule
from rig.qualify.campaign.proof import proof, recovery

ATTACKS = chosen(FileSink("unused"), ["postgres"], only=[])


def drawn(seed, count):
    return [attack.name for attack in islice(schedule(ATTACKS, Random(seed)), count)]


def test_the_mandatory_faults_come_first():
    assert sorted(drawn(1, len(ATTACKS))) == sorted({attack.name for attack in ATTACKS})


def test_the_seed_decides_the_order():
    assert drawn(1, 100) == drawn(1, 100) != drawn(2, 100)


def test_the_rest_are_drawn_by_weight():
    counts = Counter(drawn(1, 10_000))
    assert counts["kill:worker"] > 10 * counts["restart:postgres"] > 0


def test_a_sink_gets_only_the_faults_that_it_can_have():
    own = {attack.name for attack in chosen(KafkaTwoPhaseSink("", ""), ["postgres"], only=[])}
    assert own - {attack.name for attack in ATTACKS} == {
        "exit:sink.between_commit_and_receipt",
        "fence:uncommitted",
        "fence:unreceipted",
    }


def test_a_fault_that_was_only_armed_has_no_proof():
    events = [{"kind": "armed", "time": 0}, {"kind": "confirmed", "records": 1, "time": 1}]
    assert (proof(events), recovery(events)) == ("", None)


def test_recovery_ends_with_the_new_deployments_first_output():
    events = [
        {"kind": "killed", "process": "worker-0", "time": 10},
        {"kind": "confirmed", "records": 5, "time": 11},
        {"kind": "deployed", "time": 12},
        {"kind": "confirmed", "records": 0, "time": 13},
        {"kind": "confirmed", "records": 5, "time": 14},
    ]
    assert (proof(events), recovery(events)) == ("worker-0 died of SIGKILL", 4)
    assert recovery(events[:-1]) is None
