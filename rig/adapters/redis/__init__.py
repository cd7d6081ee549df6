"""Connectors for Redis 7 or newer."""

from rig.adapters.redis.projection import RedisCheckpointStore
from rig.adapters.redis.reader import read_hash
from rig.adapters.redis.sink import RedisUpsertSink
from rig.adapters.redis.source import RedisStreamSource

__all__ = ["RedisCheckpointStore", "RedisStreamSource", "RedisUpsertSink", "read_hash"]
