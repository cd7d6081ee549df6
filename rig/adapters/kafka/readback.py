"""Reads a topic as a read-committed consumer sees it, to an end that the broker has proven.

The end is each partition's high watermark at the time of asking. A read-committed fetch gets there
only once every transaction before it has been decided, so nothing that is written can come later.
"""

import time
from collections.abc import Iterator
from itertools import chain
from typing import Self

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from rig.servers.recipes.kafka import client_settings

_BATCH = 2000


class Tail:
    """Follows a topic from its first record. If any has been deleted, reading raises."""

    def __init__(self, url: str, topic: str, timeout: float = 30) -> None:
        self._topic = topic
        self._admin = AdminClient(client_settings(url))
        described = self._admin.list_topics(timeout=timeout).topics.get(topic)
        if described is None:
            raise LookupError(f"There is no topic called {topic!r}.")
        self._reached = dict.fromkeys(described.partitions, 0)
        self._consumer = Consumer(
            {
                **client_settings(url),
                "group.id": "rig-readback",
                "enable.auto.commit": False,
                "enable.auto.offset.store": False,
                "auto.offset.reset": "error",
                "isolation.level": "read_committed",
                "enable.partition.eof": True,
                "fetch.wait.max.ms": 20,
                "fetch.queue.backoff.ms": 2,
                "fetch.error.backoff.ms": 20,
                "queued.min.messages": 20_000,
            }
        )
        self._consumer.assign([TopicPartition(topic, number, 0) for number in self._reached])

    def poll(self) -> list[bytes]:
        """Return the values that have arrived, without waiting for open transactions."""
        return _values(self.poll_messages())

    def drain(self, timeout: float = 30) -> Iterator[bytes]:
        """Stream the remaining values. Raises TimeoutError after `timeout` without progress."""
        return chain.from_iterable(map(_values, self.drain_messages(timeout)))

    def poll_messages(self) -> list[Message]:
        messages: list[Message] = []
        while batch := self._take(0):
            messages += batch
            if len(messages) >= 50 * _BATCH:  # A quick writer must not keep us here.
                break
        return messages

    def drain_messages(
        self, timeout: float = 30, committed: bool = False
    ) -> Iterator[list[Message]]:
        """With `committed`, stop where a transaction is open, and do not wait for it."""
        ends = self._ends(timeout, committed)
        deadline = time.monotonic() + timeout
        while short := [number for number, end in ends.items() if self._reached[number] < end]:
            before = [self._reached[number] for number in short]
            if batch := self._take(0.01):
                yield batch
            self._note_positions()
            if before != [self._reached[number] for number in short]:
                deadline = time.monotonic() + timeout
            elif time.monotonic() > deadline:
                raise TimeoutError(
                    f"Waited {timeout:g} s to read partition {short[0]} of {self._topic} past "
                    f"offset {before[0]}, to its end at {ends[short[0]]}. "
                    "A transaction is still open there, or the broker is down."
                )

    def close(self) -> None:
        self._consumer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _take(self, wait: float) -> list[Message]:
        batch = self._consumer.consume(_BATCH, wait)
        if not any(map(Message.error, batch)):
            return batch
        for message in batch:
            if (error := message.error()) is None:
                continue
            if error.code() == KafkaError._PARTITION_EOF:
                self._reach(message.partition() or 0, message.offset() or 0)
            elif error.code() not in (KafkaError._TRANSPORT, KafkaError._ALL_BROKERS_DOWN):
                raise KafkaException(error)
        return [message for message in batch if message.error() is None]

    def _note_positions(self) -> None:
        for place in self._consumer.position(
            [TopicPartition(self._topic, n) for n in self._reached]
        ):
            self._reach(place.partition, place.offset)

    def _reach(self, partition: int, offset: int) -> None:
        self._reached[partition] = max(self._reached[partition], offset)

    def _ends(self, timeout: float, committed: bool) -> dict[int, int]:
        partitions = self._admin.list_topics(self._topic, timeout).topics[self._topic].partitions
        if added := sorted(partitions.keys() - self._reached.keys()):
            self._consumer.incremental_assign([TopicPartition(self._topic, n, 0) for n in added])
            self._reached |= dict.fromkeys(added, 0)
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        ends = self._admin.list_offsets(
            {TopicPartition(self._topic, number): latest for number in self._reached},
            isolation_level=IsolationLevel.READ_COMMITTED
            if committed
            else IsolationLevel.READ_UNCOMMITTED,
            request_timeout=timeout,
        )
        return {place.partition: end.result().offset for place, end in ends.items()}


def _values(messages: list[Message]) -> list[bytes]:
    """A tombstone reads as an empty value."""
    return [value or b"" for value in map(Message.value, messages)]


def read_topic(url: str, topic: str, timeout: float = 30) -> Iterator[bytes]:
    """Stream every committed value of a topic."""

    def batches() -> Iterator[list[bytes]]:
        with Tail(url, topic, timeout) as tail:
            yield from map(_values, tail.drain_messages(timeout))

    return chain.from_iterable(batches())
