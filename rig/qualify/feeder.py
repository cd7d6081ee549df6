"""Keeps input flowing into a topic through every fault."""

import sys
import threading
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

from confluent_kafka import KafkaError, Producer

from rig.servers.recipes.kafka import client_settings

_TICK_SECONDS = 0.02
_PATIENCE = 60.0


class Message(NamedTuple):
    value: bytes
    key: str | None
    partition: int


class Feeder:
    """Produces `messages(start, stop)` from a thread, at `rate` a second and up to `limit`.

    Both may be changed at any time. A message that is not delivered raises ConnectionError.
    """

    def __init__(
        self, url: str, topic: str, messages: Callable[[int, int], Iterable[Message]]
    ) -> None:
        self.count = 0
        """No message from this one on has been sent."""
        self.rate = 0.0
        self.limit = sys.maxsize
        self._topic, self._messages = topic, messages
        self._errors: list[object] = []
        errors = self._errors

        def failed(error: KafkaError, message: object) -> None:
            errors.append(error)

        self._settings = {**client_settings(url), "message.max.bytes": 100_000_000, "linger.ms": 1}
        reports = {"delivery.report.only.error": True, "on_delivery": failed}
        self._producer = Producer({**self._settings, "enable.idempotence": True, **reports})
        self._producer.list_topics(topic, _PATIENCE)
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        self._producer.purge()
        self._producer.poll(0)

    def burst(self, size: int) -> int:
        """Send up to `size` at once, and return how many, once the broker has them."""
        sent = self._advance(size)
        self._flush(self._producer)
        return sent

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def finish(self, closing: Callable[[int], Iterable[Message]]) -> None:
        """End the input with `closing(count)`."""
        self.stop()
        self._send(self._producer, closing(self.count))
        self._flush(self._producer)

    def abort(self, messages: Iterable[Message]) -> None:
        """Write a compressed transaction and abort it, so that no pipeline may see it."""
        own = {"transactional.id": f"{self._topic}-aborted", "compression.type": "gzip"}
        producer = Producer({**self._settings, **own, "linger.ms": 1000})
        producer.list_topics(self._topic, _PATIENCE)
        producer.init_transactions(_PATIENCE)
        producer.begin_transaction()
        self._send(producer, messages)
        self._flush(producer)
        producer.abort_transaction(_PATIENCE)

    def check(self) -> None:
        if self._errors:
            raise ConnectionError(f"The input was not all delivered: {self._errors[0]}")

    def _flush(self, producer: Producer) -> None:
        deadline = time.monotonic() + _PATIENCE
        with self._lock:  # Or a steady flow would keep the queue from ever being empty.
            while producer.flush(0.1):  # In steps, so that Ctrl-C is heard.
                if time.monotonic() > deadline:
                    raise ConnectionError(f"Kafka took no input for {_PATIENCE:g} s.")
        self.check()

    def _run(self) -> None:
        owed, then = 0.0, time.monotonic()
        try:
            while not self._stopping.wait(_TICK_SECONDS):
                now = time.monotonic()
                due, owed = divmod(owed + min(now - then, 1) * self.rate, 1)
                then = now
                self._advance(int(due))
        except Exception as error:
            self._errors.append(error)

    def _advance(self, size: int) -> int:
        with self._lock:
            start = self.count
            self.count = max(start, min(start + size, self.limit))
            self._send(self._producer, self._messages(start, self.count))
            return self.count - start

    def _send(self, producer: Producer, messages: Iterable[Message]) -> None:
        for value, key, partition in messages:
            while True:
                try:
                    producer.produce(self._topic, value, key, partition)
                    break
                except BufferError:
                    producer.poll(0.01)
        producer.poll(0)
