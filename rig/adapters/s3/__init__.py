"""Connectors for S3 and stores that speak its protocol."""

from rig.adapters.s3.reader import read_objects, reading, stream_objects
from rig.adapters.s3.sink import S3Sink
from rig.adapters.s3.source import S3Source

__all__ = ["S3Sink", "S3Source", "read_objects", "reading", "stream_objects"]
