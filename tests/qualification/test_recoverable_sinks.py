from functools import partial

import pytest

from rig.contracts import SinkSubject
from rig.qualify.scenarios import FaultMatrix, general


class Matrix(FaultMatrix):
    """With the general scenarios too, but only in the nightly run."""

    scenarios = FaultMatrix.scenarios + [
        pytest.param(scenario, marks=pytest.mark.nightly) for scenario in general.SCENARIOS
    ]


def subject_of(sink, read, *where, **options):
    return SinkSubject(partial(sink, *where, **options), partial(read, *where, **options))


class TestKafkaStaged(Matrix):
    @pytest.fixture
    def subject(self, kafka):
        from rig.adapters.kafka.reader import read_records
        from rig.adapters.kafka.staged import KafkaStagedSink

        return subject_of(KafkaStagedSink, read_records, kafka.direct_url, kafka.topic("out", 4))


class TestPostgres(Matrix):
    @pytest.fixture
    def subject(self, postgres):
        from rig.adapters.postgres import PostgresSink, read_table

        return subject_of(PostgresSink, read_table, postgres.direct_url, "sums")


class TestMySQL(Matrix):
    @pytest.fixture
    def subject(self, mysql):
        from rig.adapters.mysql import MySQLSink, read_table

        return subject_of(MySQLSink, read_table, mysql.direct_url, "sums")


class TestS3(Matrix):
    @pytest.fixture
    def subject(self, s3):
        from rig.adapters.s3 import S3Sink, read_objects

        return subject_of(S3Sink, read_objects, s3.direct_url, s3.bucket, "sums/", **s3.options)
