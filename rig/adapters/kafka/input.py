"""A pipeline's input in Kafka: a topic."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import cast

from confluent_kafka import KafkaError, Producer

from rig.adapters._input import (
    ABORTED_INPUT,
    EMPTY_TRANSACTIONS,
    EXTRAS,
    Feeding,
    LogInput,
    Message,
)
from rig.adapters.kafka.ageing import Ageing
from rig.adapters.kafka.markers import Markers
from rig.adapters.kafka.output import KEEP_FOR_EVER
from rig.adapters.kafka.readback import read_topic
from rig.faults.wire.intake import Member
from rig.servers import Namespace
from rig.servers.recipes._kafka_python import (
    KafkaAdminClient,
    MemberToRemove,
    TopicPartition,
    errors,
)
from rig.servers.recipes.kafka import KafkaNamespace, client_settings
from rig.waiting import wait_for

_PATIENCE = 60.0
_MARKER_SECONDS = 5
_ADMIN_MILLISECONDS = 5000


class Input(LogInput):
    features, extras = (ABORTED_INPUT, EMPTY_TRANSACTIONS), EXTRAS
    has_tombstones = takes_codec = True
    _admin: KafkaAdminClient | None = None
    _aborter: Producer | None = None

    def __init__(self, namespace: Namespace, feeding: Feeding) -> None:
        super().__init__(namespace, feeding)
        self.name = feeding.shape.name or f"{namespace.name}-input"
        self.fresh_at = 0.0
        self._written_to: set[int] = set()
        self._gathered: list[Message] | None = None
        self._commits_next = True
        self._sent = 0

    def create(self) -> None:
        kafka = cast(KafkaNamespace, self.namespace)
        made = kafka.topics().get(self.name) if self.feeding.shape.name else None
        self.partitions = made or self.feeding.partitions
        self._numbers = list(range(self.partitions))
        """Which of the topic's partitions takes each of the messages' partitions."""
        if not made and (absent := self.feeding.absent_partition) is not None:
            # Only the last can be absent from a topic.
            self._numbers[absent], self._numbers[-1] = self._numbers[-1], self._numbers[absent]
            self.partitions -= 1
        self.is_the_rigs = not made
        if not made:
            kafka.create_topic(self.name, self.partitions, KEEP_FOR_EVER)
        self._errors: list[KafkaError] = []
        lost = self._errors

        def on_delivery(error: KafkaError, message: object) -> None:
            lost.append(error)

        reports = {"delivery.report.only.error": True, "on_delivery": on_delivery}
        self._producer = self._connect({"enable.idempotence": True, "linger.ms": 1, **reports})

    def send(self, messages: Iterable[Message]) -> None:
        if self._gathered is not None:
            self._gathered += messages
            return
        self._sent += self._produce(self._producer, messages)
        self.fresh_at = time.time()

    def flush(self) -> None:
        self._flush(self._producer)

    def abort(self, messages: Iterable[Message]) -> None:
        # Compressed, because clients have been known to deliver just such aborted records.
        if self._aborter is None:
            own = {"transactional.id": f"{self.name}-aborted", "compression.type": "gzip"}
            self._aborter = self._connect({**own, "linger.ms": 1000})
            self._aborter.init_transactions(_PATIENCE)
        self._aborter.begin_transaction()
        self._produce(self._aborter, messages)
        self._flush(self._aborter)
        self._aborter.abort_transaction(_PATIENCE)

    def write_empty_transaction(self) -> bool:
        commit, self._commits_next = self._commits_next, not self._commits_next
        try:
            with Markers(self.namespace.direct_url, _MARKER_SECONDS) as markers:
                return markers.write(self.name, range(self.partitions), commit)
        except errors.KafkaError, OSError:
            return False  # A fault may have the broker down. The run says so if none gets through.

    def is_empty(self, partition: int) -> bool:
        return self._number(partition) not in self._written_to

    def surplus(self) -> int:
        self.flush()
        return sum(1 for _ in read_topic(self.namespace.direct_url, self.name)) - self._sent

    def add_absent_partition(self) -> None:
        if self.partitions == len(self._numbers):
            return
        self.partitions += 1
        self._ageing().grow_to(self.partitions)

        def is_known() -> bool:
            topic = self._producer.list_topics(self.name, _PATIENCE).topics[self.name]
            return len(topic.partitions) == self.partitions

        wait_for(is_known, "the new partition", _PATIENCE)

    @contextmanager
    def compacting(self) -> Iterator[list[int]]:
        removed: list[int] = []
        gathered = self._gathered = []
        yield removed
        self._gathered = None
        partitions: dict[int, list[Message]] = {}
        for message in gathered:
            partitions.setdefault(self._number(message.partition), []).append(message)
        if gathered and all(message.key is not None for message in gathered):
            removed += self._ageing().write_compacted(self._producer, partitions)
            self._written_to.update(partitions)
            self._sent += len(gathered)
        else:  # A compacted topic refuses a message that has no key.
            self.send(gathered)

    def offsets_from(self, positions: Mapping[int, int]) -> dict[int, list[int]]:
        return self._ageing().offsets_from(positions, most=2)

    def expire(self, positions: Mapping[int, int]) -> None:
        self._ageing().expire(positions)

    def end_sessions(self, members: Collection[Member]) -> list[Member]:
        """Each crash would otherwise cost `session.timeout.ms`, which is 45 s by default.

        So this only saves time, and a failure is no error.
        """
        removed = []
        for _ in range(2 if members else 0):  # The first client may have seen the broker restart.
            try:
                for member in members:
                    leaving = MemberToRemove(member.id, member.static_id)
                    answers = self._admin_client().remove_group_members(member.group, [leaving])
                    if errors.NoError in answers.values():
                        removed.append(member)
                break
            except errors.KafkaError, OSError:
                self._close_admin()
        return removed

    def acknowledged(self) -> int | None:
        places = [TopicPartition(self.name, number) for number in range(self.partitions)]
        counts = []
        with suppress(errors.KafkaError, OSError):
            admin = self._admin_client()
            wanted = {group["group_id"]: places for group in admin.list_groups()}
            for offsets in admin.list_group_offsets(wanted).values() if wanted else ():
                counts.append(sum(max(0, found.offset) for found in offsets.values()))
        return max(counts, default=0) or None

    def close(self) -> None:
        self._producer.purge()
        self._producer.poll(0)
        self._close_admin()

    def _number(self, partition: int) -> int:
        return self._numbers[partition % len(self._numbers)]

    def _ageing(self) -> Ageing:
        return Ageing(self.namespace.direct_url, self.name)

    def _connect(self, settings: dict[str, object]) -> Producer:
        usual = {**client_settings(self.namespace.direct_url), "message.max.bytes": 100_000_000}
        producer = Producer({**usual, **settings})
        producer.list_topics(self.name, _PATIENCE)
        return producer

    def _produce(self, producer: Producer, messages: Iterable[Message]) -> int:
        """Return how many there were."""
        count = 0
        for value, key, partition, *_ in messages:
            count += 1
            self._written_to.add(number := self._number(partition))
            while True:
                try:
                    producer.produce(self.name, value, key, number)
                    break
                except BufferError:
                    producer.poll(0.01)
        producer.poll(0)
        if self._errors:
            raise ConnectionError(f"The input was not all delivered: {self._errors[0]}")
        return count

    def _flush(self, producer: Producer) -> None:
        deadline = time.monotonic() + _PATIENCE
        while producer.flush(0.1):  # In steps, so that Ctrl-C is heard.
            if time.monotonic() > deadline:
                raise ConnectionError(f"Kafka took no input for {_PATIENCE:g} s.")
        self._produce(producer, ())

    def _admin_client(self) -> KafkaAdminClient:
        if self._admin is None:
            self._admin = KafkaAdminClient(
                bootstrap_servers=self.namespace.direct_url,
                request_timeout_ms=_ADMIN_MILLISECONDS,
                bootstrap_timeout_ms=_ADMIN_MILLISECONDS,
            )
        return self._admin

    def _close_admin(self) -> None:
        if self._admin is not None:
            self._admin.close()
            self._admin = None
