import pytest

from rig.qualify import subjects
from rig.qualify.scenarios import MATRIX, FaultMatrix, general, scenario
from rig.qualify.scenarios.pins import keeps_checkpoint

# The point that leaves an orphan is last, so that the sink has only one chance to remove it.
CHECKPOINT_IS_KEPT = {
    "sink.after_external_commit": True,
    "sink.before_commit": True,
    "coordinator.after_completed_marker": True,
    "coordinator.before_completed_marker": False,
    "sink.before_prepare": False,
    "sink.after_prepare": False,
}


@scenario(*(keeps_checkpoint(point, kept) for point, kept in CHECKPOINT_IS_KEPT.items()))
def the_matrix_in_one_job(run):
    for point in CHECKPOINT_IS_KEPT:
        run.inject("coordinator" if point.startswith("coordinator.") else "worker-0", point)
        run.recover(1)


class Matrix(FaultMatrix):
    """The nightly run gives each point a job of its own, and adds the general scenarios."""

    scenarios = [the_matrix_in_one_job] + [
        pytest.param(scenario, marks=pytest.mark.nightly)
        for scenario in [*MATRIX.values(), *general.SCENARIOS]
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
