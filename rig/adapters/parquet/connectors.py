"""The file connectors, with Parquet for their format and row numbers for offsets."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from rig.adapters._objects import Batches
from rig.adapters._polling import BATCH_RECORDS, source_claim
from rig.adapters._staging import two_phase_claim
from rig.adapters.files import FileSink, FileSource
from rig.connector import Record

SCHEMA = pa.schema([("key", pa.string()), ("value", pa.string())])


class ParquetSink(FileSink):
    capabilities = two_phase_claim("parquet")
    suffix = ".parquet"

    def dump(self, records: Sequence[Record], file: BinaryIO) -> None:
        columns = [[record.key for record in records], [record.value for record in records]]
        pq.write_table(pa.table(columns, schema=SCHEMA), file)


class ParquetSource(FileSource):
    capabilities = source_claim("parquet-source")
    suffix = ".parquet"

    def size(self, path: Path) -> int:
        try:
            return int(pq.read_metadata(path).num_rows)
        except pa.ArrowInvalid as error:
            raise ValueError(f"{path} is not a whole Parquet file: {error}") from error

    def read(self, name: str, offset: int) -> Batches:
        end = 0
        with pq.ParquetFile(self.directory / name) as file:
            if not set(SCHEMA.names) <= set(file.schema_arrow.names):
                raise ValueError(f'{name} needs a "key" column and a "value" column.')
            for batch in file.iter_batches(BATCH_RECORDS, columns=SCHEMA.names):
                start, end = end, end + len(batch)
                if end > offset:
                    rows = batch.slice(max(offset - start, 0)).cast(SCHEMA).to_pydict()
                    yield list(map(Record, rows["key"], rows["value"], strict=True)), end
