"""What an outsider sees in Redis."""

from redis import Redis

from rig.connector import Record


def read_hash(url: str, name: str) -> list[Record]:
    with Redis.from_url(url, decode_responses=True) as redis:
        return [Record(str(key), str(value)) for key, value in redis.hgetall(name).items()]
