import pytest

from rig.qualify import subjects
from rig.qualify.scenarios import FaultMatrix, general, kafka_2pc


class TestMatrix(FaultMatrix):
    pins = kafka_2pc.PINS

    @pytest.fixture
    def subject(self, kafka):
        return subjects.kafka_2pc(kafka)


class TestRecovery(TestMatrix):
    scenarios = general.SCENARIOS + kafka_2pc.SCENARIOS
