"""A pipeline's output in Kafka: a topic of JSON values. A keyed one is read as if compacted."""

from collections.abc import Iterable, Sequence
from typing import cast

from confluent_kafka import Message

from rig.adapters._output import READ_SECONDS, BaseOutput
from rig.adapters.kafka.readback import Tail
from rig.oracle import Row
from rig.servers.recipes.kafka import KafkaNamespace

KEEP_FOR_EVER = {"retention.ms": "-1"}
"""Records carry made-up times, which would look expired."""


class Output(BaseOutput):
    carrier = "kafka.Produce"

    def create(self) -> None:
        self.name = cast(KafkaNamespace, self.namespace).topic("output", 4, KEEP_FOR_EVER)
        self._tail = Tail(self.namespace.direct_url, self.name)
        self._values: dict[object, bytes] = {}
        self._spoilt = False

    def read(self) -> Sequence[Row]:
        if self._spoilt:
            return self.read_to_end(READ_SECONDS)
        self._spoilt = True  # An error may take the messages that came with it.
        self._add(self._tail.poll_messages())
        self._spoilt = False
        return list(self._values.values())

    def read_to_end(self, timeout: float) -> Sequence[Row]:
        """From the start again, in case records have been deleted."""
        self._spoilt, self._values = True, {}
        old, self._tail = self._tail, Tail(self.namespace.direct_url, self.name)
        old.close()
        for messages in self._tail.drain_messages(timeout):
            self._add(messages)
        self._spoilt = False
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
