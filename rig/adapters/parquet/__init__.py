"""Connectors for a directory of Parquet files."""

from rig.adapters.parquet.connectors import ParquetSink, ParquetSource
from rig.adapters.parquet.reader import read_parquet

__all__ = ["ParquetSink", "ParquetSource", "read_parquet"]
