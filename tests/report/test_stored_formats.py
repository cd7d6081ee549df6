"""A folder of each format, as a real run left it. Never change one: add another."""

import shutil
from pathlib import Path

import msgspec
import pytest

from rig.cli import main
from rig.qualify.judge import judge
from rig.qualify.record.result import Result

FORMAT_2 = Path(__file__).with_name("format-2")
VERDICTS = Path(__file__).with_name("format-1-verdicts")
"""Small folders that the last rig of format 1 wrote without a server, and judged."""


def test_format_1_opens_whole(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "run")
    result = judge(folder)
    assert {name: count for name, count in result.defects.items() if count} == {"duplicate": 19}
    assert [fault.name for fault in result.faults] == ["kill-after:postgres.COMMIT"]
    assert result.replay.reproduced
    assert main(["report", str(folder)]) == 1


def as_far_as(old, new):
    """`new` without the fields that `old` lacks."""
    if isinstance(old, dict):
        return {name: as_far_as(old[name], new[name]) for name in old}
    if isinstance(old, list):
        return [as_far_as(*pair) for pair in zip(old, new, strict=True)]
    return new


@pytest.mark.parametrize(
    "stored", [*sorted(VERDICTS.iterdir()), FORMAT_2], ids=lambda path: path.name
)
def test_a_stored_run_keeps_its_verdict_and_every_field(stored, tmp_path):
    folder = shutil.copytree(stored, tmp_path / "run")
    saved = (folder / "result.json").read_bytes()
    old, new = msgspec.json.decode(saved), msgspec.json.decode(msgspec.json.encode(judge(folder)))
    del old["folder"], old["format"]
    assert as_far_as(old, new) == old
    assert (
        main(["report", str(folder)]) == msgspec.json.decode(saved, type=Result).verdict.exit_code
    )
