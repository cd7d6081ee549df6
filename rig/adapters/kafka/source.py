"""Replayable input from a Kafka topic."""

import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

from confluent_kafka import KafkaException, Message, TopicPartition

from rig.adapters._polling import BATCH_RECORDS, PollingSource, source_claim
from rig.adapters.kafka.clients import TIMEOUT, consumer, is_end
from rig.connector import Record

DISCOVERY_SECONDS = 5
type Offsets = dict[str, int]


def to_record(message: Message) -> Record:
    value = message.value()
    return Record((message.key() or b"").decode(), None if value is None else value.decode())


class KafkaSource(PollingSource):
    """Reads the committed records of the partitions that the subtask owns, with no group.

    The position maps each of those partitions to its next offset. To change the parallelism,
    merge all the positions and give the result to every subtask.
    """

    capabilities = source_claim("kafka-source", ordered=False, detects_loss=True)

    def __init__(
        self,
        url: str,
        topic: str,
        *,
        bounded: bool = False,
        wait: float = 0.005,
        decode: Callable[[Message], Any] = to_record,
    ) -> None:
        """`wait` is how many seconds an idle `poll` blocks."""
        super().__init__(bounded)
        self._url, self._topic, self._wait, self._decode = url, topic, wait, decode

    def connect(self, position: Offsets | None) -> Offsets:
        self._consumer = self.resources.enter_context(closing(consumer(self._url)))
        self._behind: set[str] = set()
        return self._discover(assigned={}, restored=position or {})

    def fetch(self, position: Offsets) -> tuple[list[Any] | None, Offsets]:
        offsets = dict(position)
        if time.monotonic() > self._next_discovery:
            offsets = self._discover(assigned=offsets, restored={})
        # consume() would wait for a whole batch.
        first = self._consumer.poll(self._wait)
        if first is None:
            return [] if self._behind else None, offsets
        records = []
        for message in [first, *self._consumer.consume(BATCH_RECORDS, 0)]:
            partition, offset = str(message.partition()), message.offset() or 0
            if is_end(message):
                # This passes transaction markers and aborted records, which are never delivered.
                offsets[partition] = max(offset, offsets[partition])
                self._behind.discard(partition)
            else:
                offsets[partition] = offset + 1
                records.append(self._decode(message))
        return records, offsets

    def _discover(self, assigned: Offsets, restored: Offsets) -> Offsets:
        """Start on each partition that is ours and new. Return the offsets of old and new."""
        topic = self._consumer.list_topics(self._topic, TIMEOUT).topics[self._topic]
        if topic.error:
            raise KafkaException(topic.error)
        owned = (str(number) for number in topic.partitions if self.context.owns(number))
        new = {
            partition: restored[partition] if partition in restored else self._start(partition)
            for partition in owned
            if partition not in assigned
        }
        self._consumer.incremental_assign(
            [TopicPartition(self._topic, int(partition), new[partition]) for partition in new]
        )
        self._behind.update(new)
        self._next_discovery = time.monotonic() + DISCOVERY_SECONDS
        return assigned | new

    def _start(self, partition: str) -> int:
        # A real offset, so that a restore notices if retention has passed it since.
        where = TopicPartition(self._topic, int(partition))
        return self._consumer.get_watermark_offsets(where, TIMEOUT)[0]
