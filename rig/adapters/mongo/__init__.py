"""Connectors for MongoDB."""

from rig.adapters.mongo.reader import read_collection, read_upserts
from rig.adapters.mongo.sinks import MongoSink, MongoUpsertSink

__all__ = ["MongoSink", "MongoUpsertSink", "read_collection", "read_upserts"]
