import pytest

from rig.qualify import subjects
from rig.qualify.scenarios import FaultMatrix, general


class Matrix(FaultMatrix):
    """With the general scenarios too, but only in the nightly run."""

    scenarios = FaultMatrix.scenarios + [
        pytest.param(scenario, marks=pytest.mark.nightly) for scenario in general.SCENARIOS
    ]


class TestKafkaStaged(Matrix):
    @pytest.fixture
    def subject(self, kafka):
        return subjects.kafka_staged(kafka)


class TestPostgres(Matrix):
    @pytest.fixture
    def subject(self, postgres):
        return subjects.postgres(postgres)


class TestMySQL(Matrix):
    @pytest.fixture
    def subject(self, mysql):
        return subjects.mysql(mysql)


class TestS3(Matrix):
    @pytest.fixture
    def subject(self, s3):
        return subjects.s3(s3)
