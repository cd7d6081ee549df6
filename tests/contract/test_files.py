from functools import partial
from itertools import count

import pytest

from rig import Record
from rig.adapters import InputLost
from rig.adapters.files import FileSink, FileSource, read_files, staged_files
from rig.contracts import SinkContract, SinkSubject, SourceContract, SourceSubject
from tests.contract.awkward import (
    NAME,
    AwkwardSink,
    AwkwardSource,
)
from tests.contract.support import drain, json_lines, opened

ONE, TWO = Record("a", "1"), Record("b", None)


class TestFileSink(SinkContract, AwkwardSink):
    capabilities = FileSink.capabilities

    @pytest.fixture
    def subject(self, tmp_path):
        return SinkSubject(
            partial(FileSink, tmp_path),
            partial(read_files, tmp_path),
            leftovers=partial(staged_files, tmp_path),
        )


class TestFileSource(SourceContract, AwkwardSource):
    capabilities = FileSource.capabilities

    @pytest.fixture
    def subject(self, tmp_path):
        numbers = count()

        def append(data):
            # Each file is written twice, so that files both appear and grow.
            with (tmp_path / f"{next(numbers) // 2:06}{NAME}.jsonl").open("ab") as file:
                file.write(data)

        return SourceSubject(
            partial(FileSource, tmp_path),
            lambda records: append(json_lines(records)),
            write_malformed=partial(append, b'{"key": 7}\n'),
        )


def test_file_as_an_editor_saves_it(tmp_path):
    lines = json_lines([ONE, TWO]).splitlines()
    (tmp_path / "INPUT.JSONL").write_bytes(b"\xef\xbb\xbf" + b"\r\n\r\n".join(lines))
    with opened(FileSource(tmp_path), None) as source:
        assert drain(source) == [ONE, TWO]


def test_late_file_is_read_even_if_its_name_sorts_early(tmp_path):
    (tmp_path / "2.jsonl").write_bytes(json_lines([ONE]))
    with opened(FileSource(tmp_path, bounded=False), None) as source:
        assert [source.poll(), source.poll()] == [[ONE], []]
        (tmp_path / "1.jsonl").write_bytes(json_lines([TWO]))
        assert source.poll() == [TWO]


def test_truncated_file_is_a_loss(tmp_path):
    (tmp_path / "1.jsonl").write_bytes(json_lines([ONE]))
    with opened(FileSource(tmp_path), {"1.jsonl": 999}) as source, pytest.raises(InputLost):
        source.poll()


def test_bad_line_is_named_and_never_passed(tmp_path):
    (tmp_path / "1.jsonl").write_bytes(b"\nkey,value\n")
    with opened(FileSource(tmp_path), None) as source:
        for _ in range(2):
            with pytest.raises(ValueError, match=r"byte 1 of 1\.jsonl is not JSON"):
                source.poll()
        assert source.position() == {}


def test_fewer_subtasks_discard_the_orphans_of_those_that_have_gone(tmp_path):
    handles = []
    for subtask in range(4):
        with opened(FileSink(tmp_path), subtask=subtask, parallelism=4) as sink:
            sink.write([ONE])
            handles.append(sink.prepare(1))
    with opened(FileSink(tmp_path), subtask=0, parallelism=2, attempt=1, pending=handles[:1]):
        assert set(staged_files(tmp_path)) == {handles[k]["name"] for k in (0, 1, 3)}
