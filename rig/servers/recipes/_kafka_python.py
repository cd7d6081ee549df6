"""The parts of kafka-python that the rig uses, without its warnings and safe between threads."""

import warnings
from threading import Lock
from typing import Any

# It loads its schemas through a deprecated call, once for each.
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    from kafka import TopicPartition, errors
    from kafka.admin import KafkaAdminClient, MemberToRemove
    from kafka.protocol import admin, consumer, metadata, producer
    from kafka.protocol.admin import (
        AlterPartitionReassignmentsRequest,
        DescribeTransactionsRequest,
        ElectLeadersRequest,
        ListTransactionsRequest,
    )
    from kafka.protocol.metadata import FindCoordinatorRequest, MetadataRequest
    from kafka.protocol.parser import KafkaProtocol
    from kafka.protocol.producer import (
        AddPartitionsToTxnRequest,
        EndTxnRequest,
        InitProducerIdRequest,
    )
    from kafka.protocol.schemas.fields.struct import StructField

__all__ = [
    "AddPartitionsToTxnRequest",
    "AlterPartitionReassignmentsRequest",
    "DescribeTransactionsRequest",
    "ElectLeadersRequest",
    "EndTxnRequest",
    "FindCoordinatorRequest",
    "InitProducerIdRequest",
    "KafkaAdminClient",
    "KafkaProtocol",
    "ListTransactionsRequest",
    "MemberToRemove",
    "MetadataRequest",
    "TopicPartition",
    "admin",
    "compile_decoder",
    "compile_encoder",
    "consumer",
    "errors",
    "metadata",
    "producer",
]

_compiling = Lock()
_unguarded_decoder = StructField.compiled_decode_from


def _guarded_decoder(*arguments: Any, **options: Any) -> Any:
    """kafka-python alters a schema while it compiles a decoder, so two threads can spoil one.

    The lock goes inside the library, because its admin client decodes on a thread of its own.
    """
    with _compiling:
        return _unguarded_decoder(*arguments, **options)


StructField.compiled_decode_from = _guarded_decoder


def compile_decoder(schema: Any, version: int) -> None:
    flexible = schema.flexible_version_q(version)
    schema._struct.compiled_decode_from(version, flexible, flexible, data_class=schema)


def compile_encoder(schema: Any, version: int) -> None:
    flexible = schema.flexible_version_q(version)
    schema._struct.compiled_encode_into(version, flexible, flexible)
