"""A topic in which one subtask stages its records, and notes what became of them."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property, partial

import msgspec
from confluent_kafka import OFFSET_BEGINNING, KafkaError, Message, Producer, TopicPartition

from rig.adapters.kafka.clients import TIMEOUT, consumer, flush, is_end, produce, producer
from rig.adapters.kafka.transactions import Transactions
from rig.connector import Record, StagedDataLost

DATA, MARKERS = 0, 1
"""Two partitions, so that reading the markers does not mean reading the data."""
CHUNK_BYTES = 2**19


class Ledger:
    """Opening a ledger fences its last writer, so the states that it then reads stay true."""

    def __init__(self, url: str, topic: str) -> None:
        self._url, self._topic = url, topic
        with Transactions(url, TIMEOUT) as broker:
            broker.fence(topic)
        self._producer = producer(url, topic, {"transactional.id": topic})
        self._producer.init_transactions(TIMEOUT)
        self._unpublished: dict[str, Sequence[Record]] = {}
        self.states = {
            (marker.key() or b"").decode(): (marker.value() or b"").decode()
            for marker in self._read(MARKERS, OFFSET_BEGINNING)
        }

    def stage(self, name: str, records: Sequence[Record]) -> list[int]:
        """Return the offsets of the chunks that hold the records.

        This needs no transaction: if it is cut short, nobody ever has the stage's handle.
        """
        data = msgspec.json.encode(records)
        reports: list[Message] = []
        send = partial(
            self._stager.produce,
            self._topic,
            key=name,
            on_delivery=lambda error, message: reports.append(message),
        )
        send(value="staged", partition=MARKERS)
        for start in range(0, len(data), CHUNK_BYTES):
            send(value=data[start : start + CHUNK_BYTES], partition=DATA)
        flush(self._stager, map(Message.error, reports))
        self.states[name], self._unpublished[name] = "staged", records
        return [report.offset() or 0 for report in reports if report.partition() == DATA]

    def publish(self, name: str, offsets: list[int], output: str) -> None:
        records = self._unpublished.pop(name, None) or self._load(name, offsets)
        with self._transaction(name, "published"):
            produce(self._producer, output, records)

    def discard(self, name: str) -> None:
        self._unpublished.pop(name, None)
        with self._transaction(name, "discarded"):
            pass

    @cached_property
    def _stager(self) -> Producer:
        return producer(self._url, self._topic, {"compression.type": "lz4"})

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
