"""Keeps input flowing through every fault."""

import time
from collections.abc import Iterable
from threading import Event, Thread
from typing import Self

from confluent_kafka import KafkaError, Producer

from rig import oracle
from rig.adapters.kafka.readback import client_settings

_TICK_SECONDS = 0.02


class Feeder:
    """Produces `feed` at `rate` events a second from a thread, until `finish` closes it."""

    def __init__(self, url: str, topic: str, feed: oracle.Feed, rate: int) -> None:
        self.count = 0
        self._topic, self._feed, self._rate = topic, feed, rate
        self._errors: list[object] = []
        errors = self._errors

        def failed(error: KafkaError, message: object) -> None:
            errors.append(error)

        reports = {"delivery.report.only.error": True, "on_delivery": failed}
        self._producer = Producer({**client_settings(url), "enable.idempotence": True, **reports})
        self._stopping = Event()
        self._thread = Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop()
        self._producer.purge()

    def finish(self, timeout: float) -> None:
        """See that the topic holds just `feed.complete(self.count)`, or raise ConnectionError."""
        self._stop()
        self._send(self._feed.closing(self.count))
        if self._producer.flush(timeout) or self._errors:
            raise ConnectionError(f"The input was not all delivered: {self._errors[:1]}")

    def _stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        started = time.monotonic()
        try:
            while not self._stopping.wait(_TICK_SECONDS):
                due = int((time.monotonic() - started) * self._rate)
                self._send(self._feed.events(self.count, due))
                self.count = due
        except Exception as error:
            self._errors.append(error)

    def _send(self, events: Iterable[oracle.Event]) -> None:
        for event in events:
            partition = self._feed.partition(event.account)
            self._producer.produce(self._topic, event.json(), event.account, partition)
        self._producer.poll(0)
