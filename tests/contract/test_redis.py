from functools import partial

import pytest
from redis import Redis

from rig import Record
from rig.adapters import InputLost
from rig.adapters.redis import RedisCheckpointStore, RedisStreamSource, RedisUpsertSink, read_hash
from rig.contracts import (
    CheckpointStoreContract,
    CheckpointStoreSubject,
    SourceContract,
    SourceSubject,
    UpsertContract,
)
from tests.contract.awkward import (
    NAME,
    AwkwardCheckpointStore,
    AwkwardSink,
    AwkwardSource,
)
from tests.contract.support import drain, opened, sink_subject


@pytest.fixture
def client(redis):
    with Redis.from_url(redis.direct_url) as client:
        yield client


class TestRedisUpsertSink(UpsertContract, AwkwardSink):
    capabilities = RedisUpsertSink.capabilities

    @pytest.fixture
    def subject(self, redis):
        return sink_subject(RedisUpsertSink, read_hash, redis, NAME)


class TestRedisStreamSource(SourceContract, AwkwardSource):
    capabilities = RedisStreamSource.capabilities

    @pytest.fixture
    def subject(self, redis, client):
        def write(records):
            with client.pipeline() as together:
                for record in records:
                    value = {} if record.value is None else {"value": record.value}
                    together.xadd(NAME, {"key": record.key, **value})
                together.execute()

        return SourceSubject(
            partial(RedisStreamSource, redis.url, NAME),
            write,
            trim=partial(client.xtrim, NAME, 0, approximate=False),
            write_malformed=partial(client.xadd, NAME, {"no key": ""}),
        )


class TestRedisCheckpointStore(CheckpointStoreContract, AwkwardCheckpointStore):
    @pytest.fixture
    def subject(self, redis):
        return CheckpointStoreSubject(partial(RedisCheckpointStore, redis.url, NAME))


def test_deleted_entry_is_a_hole_but_a_deleted_stream_is_a_loss(redis, client):
    ids = [client.xadd(NAME, {"key": key}) for key in "abc"]
    with opened(RedisStreamSource(redis.url, NAME, bounded=True), None) as source:
        assert len(drain(source)) == 3
        ids += [client.xadd(NAME, {"key": key}) for key in "de"]
        client.xdel(NAME, ids[3])
        assert drain(source) == [Record("e", None)]
        client.xtrim(NAME, 0, approximate=False)
        assert drain(source) == []
        client.delete(NAME)
        with pytest.raises(InputLost, match="was deleted"):
            source.poll()
