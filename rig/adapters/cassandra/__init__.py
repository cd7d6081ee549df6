"""Connectors for Apache Cassandra."""

from rig.adapters.cassandra.reader import read_table, reading
from rig.adapters.cassandra.sink import CassandraUpsertSink

__all__ = ["CassandraUpsertSink", "read_table", "reading"]
