import os
from functools import cache, partial
from itertools import count

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rig import Record
from rig.adapters.files import staged_files
from rig.adapters.parquet import ParquetSink, ParquetSource, read_parquet
from rig.contracts import SinkContract, SinkSubject, SourceContract, SourceSubject
from tests.contract.awkward import NAME, AwkwardSink, AwkwardSource
from tests.contract.support import opened


class TestParquetSink(SinkContract, AwkwardSink):
    capabilities = ParquetSink.capabilities

    @pytest.fixture
    def subject(self, tmp_path):
        # A sweep looks at hundreds of files after each case, and few of them are new or changed.
        @cache
        def rows(path, size, changed_at):
            return duckdb.execute("SELECT key, value FROM read_parquet(?)", [path]).fetchall()

        def read():
            files = [file for file in os.scandir(tmp_path) if file.name.endswith(".parquet")]
            versions = [(file.path, file.stat().st_size, file.stat().st_ctime_ns) for file in files]
            return [row for version in versions for row in rows(*version)]

        return SinkSubject(
            partial(ParquetSink, tmp_path), read, leftovers=partial(staged_files, tmp_path)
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


def test_reader_sees_only_what_is_committed(tmp_path):
    assert read_parquet(tmp_path) == []
    with opened(ParquetSink(tmp_path)) as sink:
        sink.write(committed := [Record("a", "1"), Record("b", None)])
        sink.commit(sink.prepare(1))
        sink.write([Record("c", "2")])
        sink.prepare(2)
    assert read_parquet(tmp_path) == committed
