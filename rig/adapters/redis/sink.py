"""Output to a Redis hash."""

import json

from redis import Redis

from rig.adapters._upsert import VERSIONS_PER_OPEN, VersionedSink, upsert_claim

UPSERT = """
local version = tonumber(ARGV[1])
for key, value in pairs(cjson.decode(ARGV[2])) do
    if tonumber(redis.call('HGET', KEYS[2], key) or 0) <= version then
        redis.call('HSET', KEYS[2], key, ARGV[1])
        if value == cjson.null then
            redis.call('HDEL', KEYS[1], key)
        else
            redis.call('HSET', KEYS[1], key, value)
        end
    end
end
"""


class RedisUpsertSink(VersionedSink):
    """Keeps one field of the hash `name` for each key, and its version in `name:versions`."""

    capabilities = upsert_claim("redis-upsert")

    def __init__(self, url: str, name: str) -> None:
        super().__init__()
        self._url, self._name = url, name

    def connect(self) -> int:
        self._redis = self.resources.enter_context(Redis.from_url(self._url))
        return int(self._redis.incr(f"{self._name}:opens")) * VERSIONS_PER_OPEN

    def upsert(self, values: dict[str, str | None], version: int) -> None:
        document = json.dumps(values, ensure_ascii=False)
        self._redis.eval(UPSERT, 2, self._name, f"{self._name}:versions", version, document)
