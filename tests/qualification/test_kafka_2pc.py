import pytest

from rig.qualify import subjects
from rig.qualify.scenarios import FaultMatrix, general, kafka_2pc

AT_NIGHT = [
    kafka_2pc.untimed_output_repeats_one_interval,  # test_scenarios_bite.py runs it too.
    *general.SCENARIOS[1:],  # One shows that they run; the matrix and the storm cover the faults.
]


class TestMatrix(FaultMatrix):
    pins = kafka_2pc.PINS

    @pytest.fixture
    def subject(self, kafka):
        return subjects.kafka_2pc(kafka)


class TestRecovery(TestMatrix):
    scenarios = tuple(
        pytest.param(scenario, marks=[pytest.mark.nightly] * (scenario in AT_NIGHT))
        for scenario in general.SCENARIOS + kafka_2pc.SCENARIOS
    )


@pytest.mark.nightly
@pytest.mark.brokers(3)
class TestOnACluster(TestMatrix):
    scenarios = (
        *TestMatrix.scenarios,
        *general.SCENARIOS,
        *kafka_2pc.SCENARIOS,
        *kafka_2pc.CLUSTER_SCENARIOS,
    )
