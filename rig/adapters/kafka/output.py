"""A pipeline's output in Kafka: a topic of JSON values. A keyed one is read as if compacted."""

from collections.abc import Iterable, Sequence
from typing import cast

from confluent_kafka import Message

from rig.adapters._output import BaseOutput
from rig.adapters.kafka.readback import Tail
from rig.oracle import Row
from rig.servers.recipes.kafka import KafkaNamespace

KEEP_FOR_EVER = {"retention.ms": "-1"}
"""Records carry made-up times, which would look expired."""


class Output(BaseOutput):
    def create(self) -> None:
        self.name = cast(KafkaNamespace, self.namespace).topic("output", 4, KEEP_FOR_EVER)
        self._tail = Tail(self.namespace.direct_url, self.name)
        self._values: dict[object, bytes] = {}

    def read(self) -> Sequence[Row]:
        self._add(self._tail.poll_messages())
        return list(self._values.values())

    def read_to_end(self, timeout: float) -> Sequence[Row]:
        for messages in self._tail.drain_messages(timeout):
            self._add(messages)
        return list(self._values.values())

    def close(self) -> None:
        self._tail.close()

    def _add(self, messages: Iterable[Message]) -> None:
        for message in messages:
            key, value = message.key() if self.shape.keyed else None, message.value()
            place = (message.partition(), message.offset() if key is None else key)
            if key is not None and value is None:
                self._values.pop(place, None)
            else:
                self._values[place] = value or b""
