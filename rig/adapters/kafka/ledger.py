"""A topic in which one subtask stages its records, and notes what became of them."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import msgspec
from confluent_kafka import (
    OFFSET_BEGINNING,
    KafkaError,
    Message,
    TopicPartition,
)

from rig.adapters.kafka.clients import TIMEOUT, consumer, is_end, produce, producer
from rig.connector import Record, StagedDataLost

DATA, MARKERS = 0, 1
"""Two partitions, so that reading the markers does not mean reading the data."""
CHUNK_BYTES = 2**19


class Ledger:
    """Opening a ledger fences its last writer, so the states that it then reads stay true."""

    def __init__(self, url: str, topic: str) -> None:
        self._url, self._topic = url, topic
        self._producer = producer(url, topic, {"transactional.id": topic})
        self._producer.init_transactions(TIMEOUT)
        self._unpublished: dict[str, Sequence[Record]] = {}
        self.states = {
            (marker.key() or b"").decode(): (marker.value() or b"").decode()
            for marker in self._read(MARKERS, OFFSET_BEGINNING)
        }

    def stage(self, name: str, records: Sequence[Record]) -> list[int]:
        """Return the offsets of the chunks that hold the records."""
        data = msgspec.json.encode(records)
        offsets: list[int] = []
        with self._transaction(name, "staged"):
            for start in range(0, len(data), CHUNK_BYTES):
                self._producer.produce(
                    self._topic,
                    data[start : start + CHUNK_BYTES],
                    name,
                    DATA,
                    on_delivery=lambda error, chunk: offsets.append(chunk.offset() or 0),
                )
        self._unpublished[name] = records
        return offsets

    def publish(self, name: str, offsets: list[int], output: str) -> None:
        records = self._unpublished.pop(name, None) or self._load(name, offsets)
        with self._transaction(name, "published"):
            produce(self._producer, output, records)

    def discard(self, name: str) -> None:
        self._unpublished.pop(name, None)
        with self._transaction(name, "discarded"):
            pass

    @contextmanager
    def _transaction(self, name: str, state: str) -> Iterator[None]:
        """Commit what the block produces together with a marker of the stage's new state."""
        self._producer.begin_transaction()
        self._producer.produce(self._topic, state, name, MARKERS)
        yield
        self._producer.commit_transaction(TIMEOUT)
        self.states[name] = state

    def _load(self, name: str, offsets: list[int]) -> list[Record]:
        chunks = []
        for chunk in self._read(DATA, offsets[0]):
            if chunk.key() == name.encode():
                chunks.append(chunk.value() or b"")
            if len(chunks) == len(offsets):
                return msgspec.json.decode(b"".join(chunks), type=list[Record])
        raise StagedDataLost(f"The records of {name} are no longer in {self._topic}.")

    def _read(self, partition: int, offset: int) -> Iterator[Message]:
        with closing(consumer(self._url)) as reader:
            reader.list_topics(self._topic, TIMEOUT)
            reader.assign([TopicPartition(self._topic, partition, offset)])
            while (message := reader.poll(TIMEOUT)) is not None:
                error = message.error()
                if (error and error.code() == KafkaError._AUTO_OFFSET_RESET) or is_end(message):
                    return
                yield message
        raise TimeoutError(f"Waited {TIMEOUT} s for the next record of {self._topic}.")
