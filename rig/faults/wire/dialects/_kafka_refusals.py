"""The replies of a broker that refuses a request, with errors that clients do not retry."""

from collections.abc import Callable

from rig.faults.wire.dialects._kafka_messages import REPLIES, Message

_GROUP_DENIED, _TRANSACTION_DENIED = 30, 53
# Denying a topic would not do, since librdkafka then fails every later record as well.
_SERVER_ERROR = -1
_NO_OFFSET = -1


def _item(schema: Message, array: str) -> Message:
    return schema.fields[array].data_class


def _same_topic(schema: Message, asked: Message, **fields: object) -> Message:
    identity = {name: getattr(asked, name) for name in ("name", "topic_id") if name in asked.fields}
    return schema(**identity, **fields)


def _produce(reply: Message, request: Message) -> Message:
    topic = _item(reply, "responses")
    partition = _item(topic, "partition_responses")
    denied = {"error_code": _SERVER_ERROR, "base_offset": _NO_OFFSET}
    return reply(
        responses=[
            _same_topic(
                topic,
                asked,
                partition_responses=[
                    partition(index=part.index, **denied) for part in asked.partition_data
                ],
            )
            for asked in request.topic_data
        ]
    )


def _each_partition(
    reply: Message, request: Message, indexes: Callable[[Message], list[int]], **fields: int
) -> Message:
    topic = _item(reply, "topics")
    partition = _item(topic, "partitions")
    topics = []
    for asked in request.topics:
        denied = [
            partition(partition_index=index, error_code=_GROUP_DENIED, **fields)
            for index in indexes(asked)
        ]
        topics.append(_same_topic(topic, asked, partitions=denied))
    return reply(topics=topics)


def _offset_commit(reply: Message, request: Message) -> Message:
    return _each_partition(
        reply, request, lambda topic: [part.partition_index for part in topic.partitions]
    )


def _offset_fetch(reply: Message, request: Message) -> Message:
    if request.version < 2:  # These versions have no error code for the whole request.
        return _each_partition(
            reply, request, lambda topic: topic.partition_indexes, committed_offset=_NO_OFFSET
        )
    group = _item(reply, "groups")
    groups = [group(group_id=asked.group_id, error_code=_GROUP_DENIED) for asked in request.groups]
    return reply(error_code=_GROUP_DENIED, groups=groups)


def _end_transaction(reply: Message, _: Message) -> Message:
    return reply(error_code=_TRANSACTION_DENIED)


_DENIALS = {
    "Produce": _produce,
    "OffsetCommit": _offset_commit,
    "TxnOffsetCommit": _offset_commit,
    "OffsetFetch": _offset_fetch,
    "EndTxn": _end_transaction,
}
REFUSABLE = _DENIALS.keys()


def denial(api: str, request: Message) -> Message:
    return _DENIALS[api](REPLIES[api][request.version], request)
