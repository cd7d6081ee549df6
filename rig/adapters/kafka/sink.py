"""At-least-once output to a Kafka topic."""

from collections.abc import Sequence

from confluent_kafka import KafkaError

from rig.adapters.kafka.clients import flush, produce, producer
from rig.connector import Capabilities, Context, Guarantee, Record, Sink


class KafkaSink(Sink):
    capabilities = Capabilities("kafka", Guarantee.AT_LEAST_ONCE)

    def __init__(self, url: str, topic: str) -> None:
        self._url, self._topic = url, topic

    def open(self, context: Context) -> None:
        failures: list[KafkaError] = []
        self._failures = failures
        self._producer = producer(
            self._url,
            self._topic,
            {
                "delivery.report.only.error": True,
                "on_delivery": lambda error, message: failures.append(error),
            },
        )

    def write(self, records: Sequence[Record]) -> None:
        produce(self._producer, self._topic, records)
        self._producer.poll(0)

    def flush(self) -> None:
        flush(self._producer, self._failures)

    def close(self) -> None:
        # Releasing the producer ends it without waiting for a broker that may be down.
        vars(self).pop("_producer", None)
