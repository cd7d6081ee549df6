"""Each function breaks one part of the protocol, in the process that calls it."""

from dataclasses import replace

from rig.adapters.kafka.source import KafkaSource
from rig.engine.cluster.coordinator import Coordinator
from rig.engine.cluster.messages import Order
from rig.engine.cluster.recovery import Receipt, Recovery


def without_suppression():
    restore_point = Recovery.restore_point
    Recovery.restore_point = lambda self: replace(restore_point(self), horizons={})


def without_receipts():
    Receipt.save = lambda self, store: None


def without_resolution():
    Recovery.resolve = lambda self, sink, checkpoint, parts: False


def presuming_commit():
    Recovery.resolve = lambda self, sink, checkpoint, parts: True


def without_the_rewind():
    def abandon(self, checkpoint, errors):
        self._members.order(Order("abort", checkpoint))

    Coordinator._abandon = abandon


def committing_before_the_marker():
    publish = Coordinator._publish

    def hastily(self, checkpoint, records):
        self._members.order(Order("commit", checkpoint))
        publish(self, checkpoint, records)

    Coordinator._publish = hastily


def swapping_partitions():
    open_source = KafkaSource.open

    def swapped(self, context, position):
        subtask = context.subtask ^ 1 if position else context.subtask
        open_source(self, replace(context, subtask=subtask), position)

    KafkaSource.open = swapped
