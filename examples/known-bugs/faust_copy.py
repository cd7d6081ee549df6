"""Faust, from Kafka to a Redis list, two events at a time: python faust_copy.py worker"""

import os

import faust
import redis.asyncio

app = faust.App(
    os.environ["RIG_JOB"],
    broker=f"kafka://{os.environ['RIG_KAFKA_URL']}",
    datadir=os.environ["RIG_STATE_DIR"],
    web_enabled=False,
    topic_disable_leader=True,
    # The defaults are as safe, but would make each crash cost about a minute.
    broker_commit_interval=0.2,
    broker_session_timeout=3,
    broker_heartbeat_interval=0.3,
    stream_recovery_delay=0,
)
store = redis.asyncio.from_url(os.environ["RIG_REDIS_URL"], socket_timeout=None)


@app.agent(app.topic(os.environ["RIG_INPUT"], value_serializer="raw"), concurrency=2)
async def copy(events):
    async for event in events:
        await store.rpush(os.environ["RIG_OUTPUT"], event)


if __name__ == "__main__":
    app.main()
