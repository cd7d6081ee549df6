"""Exactly-once output to Kafka that, unlike a transaction left open, cannot time out."""

from collections.abc import Sequence

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from rig.adapters._staging import Handle, StagingSink, two_phase_claim
from rig.adapters.kafka.clients import PROMPT, TIMEOUT
from rig.adapters.kafka.ledger import Ledger
from rig.connector import Record, StagedDataLost


class KafkaStagedSink(StagingSink):
    """Stages records in a ledger topic, and copies them to the output at commit.

    The copy and its marker in the ledger are one transaction, so a repeated commit does nothing.
    Each subtask has its own ledger, where no other's open transaction can hold up its reading.
    """

    capabilities = two_phase_claim("kafka-staged")

    def __init__(self, url: str, topic: str) -> None:
        super().__init__(topic)
        self._url, self._topic = url, topic
        self._ledgers: dict[str, Ledger] = {}

    def connect(self) -> None:
        self.resources.callback(self._ledgers.clear)
        admin = AdminClient({"bootstrap.servers": self._url, **PROMPT})
        prefix = f"{self._topic}.{self.job_prefix}"
        self._own = f"{prefix}{self.context.subtask}"
        topics = admin.list_topics(timeout=TIMEOUT).topics
        if self._own not in topics:
            _create(admin, self._own)
        for topic in {self._own, *topics}:
            if topic.startswith(prefix) and self.context.owns(int(topic.removeprefix(prefix))):
                self._ledgers[topic] = Ledger(self._url, topic)

    def stage(self, name: str, records: Sequence[Record]) -> Handle:
        offsets = self._ledgers[self._own].stage(name, records)
        return {"name": name, "ledger": self._own, "offsets": offsets}

    def staged(self) -> list[Handle]:
        return [
            {"name": name, "ledger": topic}
            for topic, ledger in self._ledgers.items()
            for name, state in ledger.states.items()
            if state == "staged"
        ]

    def commit(self, handle: Handle) -> None:
        ledger, name = self._ledger_of(handle), handle["name"]
        state = ledger.states.get(name, "missing")
        if state == "staged":
            ledger.publish(name, handle["offsets"], self._topic)
        elif state != "published":
            raise StagedDataLost(f"{name} is {state} in {handle['ledger']}.")

    def abort(self, handle: Handle) -> None:
        ledger = self._ledger_of(handle)
        if ledger.states.get(handle["name"]) == "staged":
            ledger.discard(handle["name"])

    def _ledger_of(self, handle: Handle) -> Ledger:
        topic = handle["ledger"]
        if topic not in self._ledgers or handle["name"] not in self._ledgers[topic].states:
            self._ledgers[topic] = Ledger(self._url, topic)
        return self._ledgers[topic]


def _create(admin: AdminClient, topic: str) -> None:
    # Compaction would keep only the last chunk of each stage.
    wanted = NewTopic(topic, num_partitions=2, config={"cleanup.policy": "delete"})
    try:
        admin.create_topics([wanted], request_timeout=TIMEOUT)[topic].result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise
