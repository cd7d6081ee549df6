"""The producer and consumer settings that the Kafka connectors rely on."""

from collections.abc import Iterable
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer

from rig.connector import Record

TIMEOUT = 30.0
# The defaults add a tenth of a second to every start, and half a second to an idle fetch.
PROMPT = {
    "retry.backoff.ms": 10,
    "reconnect.backoff.ms": 10,
    "reconnect.backoff.max.ms": 200,
    "enable.sparse.connections": False,
    "enable.metrics.push": False,
}


def producer(url: str, topic: str, settings: dict[str, Any]) -> Producer:
    client = Producer(
        {
            "bootstrap.servers": url,
            # Keeps each key in order through retries, and in the partition that Java would choose.
            "enable.idempotence": True,
            "partitioner": "murmur2_random",
            "message.timeout.ms": int(TIMEOUT * 1000),
            # The topic's own limit decides.
            "message.max.bytes": 100_000_000,
            **PROMPT,
            **settings,
        }
    )
    # A client that needs its broker before it has met one waits half a second to ask again.
    # The first answer may come on the bootstrap connection, which is then closed.
    for _ in range(2):
        problem = client.list_topics(topic, TIMEOUT).topics[topic].error
    if problem and problem.code() == KafkaError.TOPIC_EXCEPTION:
        raise KafkaException(problem)
    return client


def produce(client: Producer, topic: str, records: Iterable[Record]) -> None:
    """Queue the records, waiting for room. `message.timeout.ms` bounds that wait."""
    for record in records:
        while True:
            try:
                client.produce(topic, record.value, record.key)
                break
            except BufferError:
                client.poll(0.01)


def flush(client: Producer, outcomes: Iterable[KafkaError | None]) -> None:
    """Deliver what is queued, or raise. The driver's own flush succeeds when deliveries fail.

    `outcomes` is what the delivery reports said, and is read only once they are all in.
    """
    undelivered = client.flush(TIMEOUT)
    if failure := next(filter(None, outcomes), None):
        raise KafkaException(failure)
    if undelivered:
        raise TimeoutError(f"{undelivered} records were not delivered within {TIMEOUT} s.")


def consumer(url: str) -> Consumer:
    """Return a consumer that skips nothing, keeps no offsets, and says when it has caught up."""
    return Consumer(
        {
            "bootstrap.servers": url,
            "group.id": "rig-never-joined",
            "enable.auto.commit": False,
            "auto.offset.reset": "error",
            "isolation.level": "read_committed",
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 10,
            "fetch.error.backoff.ms": 10,
            "fetch.queue.backoff.ms": 10,
            **PROMPT,
        }
    )


def is_end(message: Message) -> bool:
    """Whether this marks the end of a partition rather than a record. Raises any real error."""
    error = message.error()
    if error and error.code() != KafkaError._PARTITION_EOF:
        raise KafkaException(error)
    return error is not None
