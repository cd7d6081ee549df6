from functools import partial
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rig.adapters.files import staged_files
from rig.adapters.parquet import ParquetSink, ParquetSource, read_parquet
from rig.contracts import SinkContract, SinkSubject, SourceContract, SourceSubject
from tests.contract.awkward import NAME, AwkwardSink, AwkwardSource


class TestParquetSink(SinkContract, AwkwardSink):
    capabilities = ParquetSink.capabilities

    @pytest.fixture
    def subject(self, tmp_path):
        return SinkSubject(
            partial(ParquetSink, tmp_path),
            partial(read_parquet, tmp_path),
            leftovers=partial(staged_files, tmp_path),
        )


class TestParquetSource(SourceContract, AwkwardSource):
    capabilities = ParquetSource.capabilities

    @pytest.fixture
    def subject(self, tmp_path):
        paths = (tmp_path / f"{number:06}{NAME}.parquet" for number in count())

        def write(records):
            rows = [{"value": record.value, "key": record.key} for record in records]
            pq.write_table(pa.Table.from_pylist(rows), next(paths), row_group_size=3000)

        return SourceSubject(
            partial(ParquetSource, tmp_path),
            write,
            write_malformed=lambda: next(paths).write_bytes(b"PAR1 cut short"),
        )
