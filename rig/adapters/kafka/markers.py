"""Writes the marker of a transaction that has no records, which no producer's API can do."""

from collections.abc import Iterable
from typing import Any

from rig.adapters.kafka.transactions import Transactions
from rig.servers.recipes._kafka_python import AddPartitionsToTxnRequest


class Markers(Transactions):
    def write(self, topic: str, partitions: Iterable[int], commit: bool) -> bool:
        """Return whether the broker has taken it."""
        self.fence(name := f"{topic}-empty")
        _, transaction = self.describe(name)
        request = AddPartitionsToTxnRequest[3](
            v3_and_below_transactional_id=name,
            v3_and_below_producer_id=transaction.producer_id,
            v3_and_below_producer_epoch=transaction.epoch,
            v3_and_below_topics=[(topic, list(partitions))],
        )
        added = self._ask(name, request, _FirstPartition)
        return not added.error_code and self.end(transaction, commit)


class _FirstPartition:
    def __init__(self, reply: Any) -> None:
        [topic] = reply.results_by_topic_v3_and_below
        self.error_code = topic.results_by_partition[0].partition_error_code
