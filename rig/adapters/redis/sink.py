"""Output to a Redis hash."""

import msgspec
from redis import Redis

from rig.adapters._upsert import VERSIONS_PER_OPEN, VersionedSink, upsert_claim

KEYS_PER_SCRIPT = 2000
"""Lua can pass a command fewer than 8,000 arguments."""
UPSERT = """
local version, keys, values = tonumber(ARGV[1]), cjson.decode(ARGV[2]), cjson.decode(ARGV[3])
local stamps, sets, deletes = {}, {}, {}
for i, held in ipairs(redis.call('HMGET', KEYS[2], unpack(keys))) do
    if not held or tonumber(held) <= version then
        stamps[#stamps + 1], stamps[#stamps + 2] = keys[i], ARGV[1]
        if values[i] == cjson.null then
            deletes[#deletes + 1] = keys[i]
        else
            sets[#sets + 1], sets[#sets + 2] = keys[i], values[i]
        end
    end
end
if #stamps > 0 then redis.call('HSET', KEYS[2], unpack(stamps)) end
if #sets > 0 then redis.call('HSET', KEYS[1], unpack(sets)) end
if #deletes > 0 then redis.call('HDEL', KEYS[1], unpack(deletes)) end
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
        hashes = self._name, f"{self._name}:versions"
        columns = list(values), list(values.values())
        with self._redis.pipeline(transaction=False) as scripts:
            for start in range(0, len(values), KEYS_PER_SCRIPT):
                parts = (msgspec.json.encode(c[start : start + KEYS_PER_SCRIPT]) for c in columns)
                scripts.eval(UPSERT, 2, *hashes, version, *parts)
            scripts.execute()
