"""Compiles the codecs that nearly every trial needs. Trials are forked after it is imported.

kafka-python compiles any other on its first use, so a version that is missing here only costs time.
"""

from rig.servers.recipes._kafka_python import (
    admin,
    compile_decoder,
    compile_encoder,
    consumer,
    metadata,
    producer,
)

DECODED = {
    # The proxy reads these, in the versions that librdkafka sends.
    consumer.FetchRequest: (16,),
    consumer.HeartbeatRequest: (3,),
    consumer.JoinGroupRequest: (5,),
    consumer.OffsetCommitRequest: (9,),
    consumer.OffsetFetchRequest: (9,),
    consumer.SyncGroupRequest: (3,),
    metadata.MetadataRequest: (13,),
    # These answer the rig's own requests, or are rewritten by the proxy.
    admin.DescribeTransactionsResponse: (0,),
    consumer.LeaveGroupResponse: (5,),
    metadata.ApiVersionsResponse: (3, 4),
    metadata.FindCoordinatorResponse: (2, 3, 6),
    metadata.MetadataResponse: (13,),
    producer.AddPartitionsToTxnResponse: (3,),
    producer.EndTxnResponse: (3,),
    producer.InitProducerIdResponse: (4,),
}
ENCODED = {
    # The proxy rewrites these.
    metadata.ApiVersionsResponse: (3,),
    metadata.FindCoordinatorResponse: (2,),
    metadata.MetadataResponse: (13,),
    # These are the rig's own requests.
    admin.DescribeTransactionsRequest: (0,),
    consumer.LeaveGroupRequest: (5,),
    metadata.ApiVersionsRequest: (4,),
    metadata.FindCoordinatorRequest: (3, 6),
    metadata.MetadataRequest: (13,),
    producer.AddPartitionsToTxnRequest: (3,),
    producer.EndTxnRequest: (3,),
    producer.InitProducerIdRequest: (4,),
}

for schema, versions in DECODED.items():
    for version in versions:
        compile_decoder(schema, version)
for schema, versions in ENCODED.items():
    for version in versions:
        compile_encoder(schema, version)
