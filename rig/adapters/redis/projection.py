"""A checkpoint store in Redis."""

import json

from redis import Redis


class RedisCheckpointStore:
    """Keeps offsets in one hash. Fields are JSON, since a name could contain any separator."""

    def __init__(self, url: str, name: str = "checkpoints") -> None:
        self._redis = Redis.from_url(url)
        self._name = name

    def load(self, cell: str, projection: str) -> int:
        return int(self._redis.hget(self._name, json.dumps([cell, projection])) or 0)

    def save(self, cell: str, projection: str, offset: int) -> None:
        self._redis.hset(self._name, json.dumps([cell, projection]), str(offset))

    def close(self) -> None:
        self._redis.close()
