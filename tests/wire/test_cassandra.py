"""Cassandra's sites, and the timeouts by which a client decides whether to write again."""

import pytest

from rig.faults.wire import Action
from tests.wire.log import sites


@pytest.mark.parametrize("version", [5, pytest.param(4, marks=pytest.mark.nightly)])
def test_a_timeout_has_the_type_of_its_write_whether_or_not_it_was_applied(cassandra, tap, version):
    from cassandra import ConsistencyLevel, ReadTimeout, WriteTimeout, WriteType
    from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile
    from cassandra.policies import FallthroughRetryPolicy
    from cassandra.query import BatchStatement, BatchType

    proxy, _ = tap(cassandra)
    profile = ExecutionProfile(
        retry_policy=FallthroughRetryPolicy(), consistency_level=ConsistencyLevel.QUORUM
    )
    settings = {"protocol_version": version, "execution_profiles": {EXEC_PROFILE_DEFAULT: profile}}
    with Cluster(["127.0.0.1"], proxy.port, **settings) as cluster:
        session = cluster.connect(cassandra.name)
        session.execute("CREATE TABLE t (k int PRIMARY KEY, v list<int>)", timeout=60)
        session.execute("CREATE TABLE n (k int PRIMARY KEY, v counter)", timeout=60)
        append = session.prepare(f"UPDATE {cassandra.name}.t SET v = v + ? WHERE k = ?")
        count = session.prepare("UPDATE n SET v = v + ? WHERE k = ?")

        def batch(kind, statement, value):
            both = BatchStatement(kind, consistency_level=ConsistencyLevel.QUORUM)
            return both.add(statement, [value, 1]).add(statement, [value, 2])

        def contents():
            return [list(session.execute(f"SELECT * FROM {table}")) for table in "tn"]

        text = "UPDATE t SET v = v + [1] WHERE k = 1 UPDATE t SET v = v + [1] WHERE k = 2"
        for statement, site, *types in [
            (append.bind([[1], 1]), "UPDATE/t!", "SIMPLE", "SIMPLE"),
            (count.bind([1, 1]), "UPDATE/n!", "COUNTER", "COUNTER"),
            ("UPDATE n SET v = v - 5 WHERE k = 1", "UPDATE/n!", "COUNTER", "COUNTER"),
            ("INSERT INTO t (k) VALUES (9) IF NOT EXISTS", "INSERT/t!", "CAS", "CAS"),
            (batch(BatchType.LOGGED, append, [1]), "BATCH/t!", "BATCH_LOG", "BATCH"),
            (batch(BatchType.UNLOGGED, append, [1]), "BATCH/t!", *["UNLOGGED_BATCH"] * 2),
            (batch(BatchType.COUNTER, count, 1), "BATCH/n!", "COUNTER", "COUNTER"),
            (f"BEGIN BATCH {text} APPLY BATCH", "BATCH/t!", "BATCH_LOG", "BATCH"),
        ]:
            for action, expected in zip(
                [Action.TRANSIENT_ERROR, Action.ERROR_AFTER], types, strict=True
            ):
                before = contents()
                fault = proxy.arm("*", action)
                with pytest.raises(WriteTimeout) as raised:
                    session.execute(statement)
                assert fault.fired
                assert sites(proxy)[-1] == site
                assert WriteType.value_to_name[raised.value.write_type] == expected
                level = ConsistencyLevel.value_to_name[raised.value.consistency]
                assert level == ("SERIAL" if expected == "CAS" else "QUORUM")
                assert (contents() != before) == (action is Action.ERROR_AFTER)

        proxy.arm("cassandra.SELECT/t", Action.ERROR)
        with pytest.raises(ReadTimeout):
            contents()

        fault = proxy.arm("*", Action.ERROR_AFTER)
        with pytest.raises(Exception, match="absent"):
            session.execute("DELETE FROM absent WHERE k = 1")
        assert not fault.fired
