"""Connectors for PostgreSQL 13 or newer."""

from rig.adapters.postgres.projection import PostgresCheckpointStore, PostgresJournal
from rig.adapters.postgres.reader import read_table, read_upserts, stream_table
from rig.adapters.postgres.sinks import PostgresSink, PostgresUpsertSink
from rig.adapters.postgres.source import PostgresSource, create_source_table

__all__ = [
    "PostgresCheckpointStore",
    "PostgresJournal",
    "PostgresSink",
    "PostgresSource",
    "PostgresUpsertSink",
    "create_source_table",
    "read_table",
    "read_upserts",
    "stream_table",
]
