"""Connectors for MySQL and MariaDB."""

from rig.adapters.mysql.projection import MySQLCheckpointStore
from rig.adapters.mysql.reader import read_table, read_upserts, stream_table
from rig.adapters.mysql.sinks import MySQLSink, MySQLUpsertSink

__all__ = [
    "MySQLCheckpointStore",
    "MySQLSink",
    "MySQLUpsertSink",
    "read_table",
    "read_upserts",
    "stream_table",
]
