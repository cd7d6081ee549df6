"""`kafka_2pc`: one Kafka transaction for each checkpoint, left open until that is complete."""

import re
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import asdict, replace
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from rig.adapters.kafka.clients import TIMEOUT, consumer, flush, is_end, produce, producer
from rig.adapters.kafka.transactions import Transaction, Transactions
from rig.connector import (
    Capabilities,
    CommittingSink,
    Context,
    Guarantee,
    Json,
    Record,
    StagedDataLost,
)

_HANDLE_VERSION = 1


class KafkaTwoPhaseSink(CommittingSink):
    """Kafka has no prepared state, so a transaction that is fenced or times out is gone.

    Hence `commit_recoverable=False`: the engine must `resolve` the handles before it opens a
    successor, and go back further if one is lost. One checkpoint can be pending at a time.
    """

    capabilities = Capabilities(
        "kafka_2pc", Guarantee.EXACTLY_ONCE, commit_recoverable=False, detects_loss=True
    )

    def __init__(
        self, url: str, topic: str, *, transaction_timeout: float = 60, resolve_timeout: float = 5
    ) -> None:
        """Both timeouts are in seconds. A recovery that outlasts the first has to fall back."""
        self._url, self._topic = url, topic
        self._timeout_ms = int(transaction_timeout * 1000)
        self._resolve_timeout = resolve_timeout
        self._waiting: list[Record] = []
        self._begun = False
        self._sealed: Json = None

    def transactional_id(self, job: str, subtask: int | str) -> str:
        return f"{job}:{self._topic}:{subtask}"

    def open(self, context: Context) -> None:
        # Fencing would abort these, so if one has no verdict the sink must not open.
        for handle in context.pending:
            self.resolve(handle)
        name = self.transactional_id(context.job, context.subtask)
        self._broker = Transactions(self._url, TIMEOUT)
        ours = re.compile(re.escape(self.transactional_id(context.job, "")) + r"(\d+)")
        # Besides our predecessor's, these include those of subtasks that a rescale has removed.
        inherited = filter(None, map(ours.fullmatch, self._broker.ongoing()))
        for orphan in {name, *(found[0] for found in inherited if context.owns(int(found[1])))}:
            self._broker.fence(orphan)
        self._deliveries = _Deliveries()
        self._producer = producer(
            self._url,
            self._topic,
            {
                "transactional.id": name,
                "transaction.timeout.ms": self._timeout_ms,
                "message.timeout.ms": min(self._timeout_ms, int(TIMEOUT * 1000)),
                "on_delivery": self._deliveries,
            },
        )
        self._producer.init_transactions(TIMEOUT)
        _, self._identity = self._broker.describe(name)

    def write(self, records: Sequence[Record]) -> None:
        self._waiting += records
        if self._sealed is None and self._waiting:
            if not self._begun:
                self._producer.begin_transaction()
                self._begun = True
            waiting, self._waiting = self._waiting, []
            produce(self._producer, self._topic, waiting)
            self._producer.poll(0)

    def prepare(self, checkpoint: int) -> Json:
        if self._sealed is not None:
            raise RuntimeError(
                f"Checkpoint {self._sealed['checkpoint']} must be committed or aborted first: "
                "a Kafka producer has one transaction at a time."
            )
        self.write([])
        if not self._begun:
            return None
        flush(self._producer, self._deliveries.errors)
        state, transaction = self._broker.describe(self._identity.transactional_id)
        if state != "Ongoing" or transaction != replace(
            self._identity, started=transaction.started
        ):
            raise StagedDataLost(f"{transaction.transactional_id} was fenced, or has timed out.")
        self._begun = False
        self._sealed = {
            "version": _HANDLE_VERSION,
            "checkpoint": checkpoint,
            "transaction": asdict(transaction),
            "witness": [self._topic, *self._deliveries.latest],
        }
        return self._sealed

    def commit(self, handle: Json) -> None:
        if handle != self._sealed:
            self.resolve(handle)
            return
        try:
            self._producer.commit_transaction(TIMEOUT)
        except KafkaException:
            self.resolve(handle)  # Raises StagedDataLost if that is what has happened.
            raise
        # The next transaction waits for the next write, so the caller can first write a receipt.
        self._sealed = None

    def abort(self, handle: Json) -> None:
        if handle == self._sealed:
            self._producer.abort_transaction(TIMEOUT)
            self._sealed = None
            return
        with Transactions(self._url, TIMEOUT) as broker:
            if _state_of(transaction := _transaction(handle), broker) == "Ongoing":
                broker.end(transaction, commit=False)

    def resolve(self, handle: Json) -> str:
        """Commit without a producer, and say what proves it: `end-txn`, `described` or `log`.

        The producer that made the handle must not be able to begin another transaction meanwhile.
        """
        transaction = _transaction(handle)
        with Transactions(self._url, self._resolve_timeout) as broker:
            state = _state_of(transaction, broker)
            if state == "Ongoing" and broker.end(transaction, commit=True):
                return "end-txn"
        if state in ("PrepareCommit", "CompleteCommit"):
            return "described"
        if state in ("PrepareAbort", "CompleteAbort"):
            raise StagedDataLost(f"The broker has aborted {transaction}.")
        # The coordinator has moved on, but a reader can still see how the transaction ended.
        if self._is_readable(*handle["witness"]):
            return "log"
        raise StagedDataLost(f"The log has no committed record of {transaction}.")

    def close(self) -> None:
        if self._begun:
            # Only so that readers need not wait: the successor fences it in any case.
            with suppress(KafkaException):
                self._producer.abort_transaction(1)
        self._begun = False
        # Releasing the producer leaves a sealed transaction open.
        vars(self).pop("_producer", None)
        if broker := vars(self).pop("_broker", None):
            broker.close()

    def _is_readable(self, topic: str, partition: int, offset: int) -> bool:
        with closing(consumer(self._url)) as reader:
            reader.assign([TopicPartition(topic, partition, offset)])
            message = reader.poll(self._resolve_timeout)
        error = message.error() if message is not None else None
        if error and error.code() == KafkaError._AUTO_OFFSET_RESET:
            return False  # Retention has removed it, so the safe answer is a replay.
        if message is None or (is_end(message) and (message.offset() or 0) <= offset):
            raise TimeoutError(f"Offset {offset} of {topic} [{partition}] is not yet decided.")
        return message.offset() == offset


class _Deliveries:
    """What the delivery reports have said: their errors, and where the latest record went."""

    def __init__(self) -> None:
        self.errors: list[KafkaError] = []
        self.latest: tuple[Any, ...] = ()

    def __call__(self, error: KafkaError | None, message: Message) -> None:
        if error:
            self.errors.append(error)
        self.latest = message.partition(), message.offset()


def _transaction(handle: Json) -> Transaction:
    if handle.get("version") != _HANDLE_VERSION:
        raise ValueError(f"This version of kafka_2pc cannot read the handle {handle!r}.")
    return Transaction(**handle["transaction"])


def _state_of(transaction: Transaction, broker: Transactions) -> str | None:
    """Return None if the broker's latest transaction is another: EndTxn would end that one."""
    state, latest = broker.describe(transaction.transactional_id)
    # A timeout raises the epoch as it aborts.
    return state if replace(latest, epoch=transaction.epoch) == transaction else None
