"""A pipeline's output in Kafka: a topic of JSON values. A keyed one is read as if compacted."""

from collections.abc import Iterable, Iterator, Sequence
from typing import cast

from confluent_kafka import Message

from rig.adapters._output import READ_SECONDS, BaseOutput, Shape
from rig.adapters.kafka.readback import Tail
from rig.oracle import Row
from rig.servers import Namespace
from rig.servers.recipes.kafka import KafkaNamespace

KEEP_FOR_EVER = {"retention.ms": "-1"}
"""Records carry made-up times, which would look expired."""
_PARTITIONS = 4


class Output(BaseOutput):
    carrier = "kafka.Produce"
    has_order = takes_codec = True

    def __init__(self, namespace: Namespace, shape: Shape) -> None:
        super().__init__(namespace, shape)
        self._kafka = cast(KafkaNamespace, namespace)
        self.name = shape.name or f"{namespace.name}-output"
        self._tail: Tail | None = None
        self._rows: dict[tuple[int | None, object], Sequence[Row]] = {}
        self._spoilt = False

    @classmethod
    def places(cls, namespace: Namespace) -> Iterable[str]:
        return cast(KafkaNamespace, namespace).topics()

    def create(self) -> None:
        self._kafka.create_topic(self.name, _PARTITIONS, KEEP_FOR_EVER)

    def adopt(self) -> None:
        if self.name not in self._kafka.topics():
            self.create()

    def read(self) -> Sequence[Row]:
        if self._spoilt:
            return self.read_to_end(READ_SECONDS)
        self._tail = self._tail or Tail(self.namespace.direct_url, self.name)
        self._spoilt = True  # An error may take the messages that came with it.
        self._add(self._tail.poll_messages())
        self._spoilt = False
        return [row for rows in self._rows.values() for row in rows]

    def read_to_end(self, timeout: float) -> Sequence[Row]:
        """From the start again, in case records have been deleted."""
        self._spoilt, self._rows = True, {}
        self.close()
        self._tail = Tail(self.namespace.direct_url, self.name)
        for messages in self._tail.drain_messages(timeout):
            self._add(messages)
        self._spoilt = False
        places = list(self._rows)
        if self.shape.ordered:  # Only a partition has an order.
            places.sort(key=lambda place: place[0] or 0)
        return [row for place in places for row in self._rows[place]]

    def stream(self, timeout: float | None) -> Iterator[Row]:
        if self.shape.keyed or self.shape.ordered:
            yield from super().stream(timeout)
            return
        with Tail(self.namespace.direct_url, self.name) as tail:
            for messages in tail.drain_messages(timeout or READ_SECONDS, committed=timeout is None):
                for message in messages:
                    yield from self.shape.rows_in(message.value() or b"")

    def close(self) -> None:
        if self._tail:
            self._tail.close()
        self._tail = None

    def _add(self, messages: Iterable[Message]) -> None:
        for message in messages:
            key, value = message.key() if self.shape.keyed else None, message.value()
            place = (message.partition(), message.offset() if key is None else key)
            if key is not None and value is None:
                self._rows.pop(place, None)
            else:
                self._rows[place] = self.shape.rows_in(value or b"")
