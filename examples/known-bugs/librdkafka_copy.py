"""A plain at-least-once copy from Kafka to Kafka, which runs on old confluent-kafka releases."""

import os

from confluent_kafka import Consumer, KafkaException, Producer

broker = {"bootstrap.servers": os.environ["RIG_KAFKA_URL"]}
producer = Producer({**broker, "acks": "all"})
consumer = Consumer(
    {
        **broker,
        "group.id": os.environ["RIG_JOB"],
        "isolation.level": "read_committed",
        "enable.auto.commit": False,
        "session.timeout.ms": 3000,
        "heartbeat.interval.ms": 300,
    }
)


def check(error, _message=None):
    if error:
        raise KafkaException(error)


def resume(_consumer, partitions):
    """These releases cannot ask a Kafka 4 broker for the earliest offset, so name it."""
    partitions = consumer.committed(partitions)
    for partition in partitions:
        partition.offset = max(partition.offset, 0)
    consumer.assign(partitions)


consumer.subscribe([os.environ["RIG_INPUT"]], on_assign=resume)
while True:
    if messages := consumer.consume(500, 0.1):
        for message in messages:
            check(message.error())
            producer.produce(os.environ["RIG_OUTPUT"], message.value(), on_delivery=check)
        producer.flush()
        consumer.commit(asynchronous=False)
