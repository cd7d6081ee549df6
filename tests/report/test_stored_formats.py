"""A folder of each format, as a real run left it. Never change one: add another."""

import shutil
from pathlib import Path

from rig.cli import main
from rig.qualify.judge import judge


def test_format_1_opens_whole(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "run")
    result = judge(folder)
    assert {name: count for name, count in result.defects.items() if count} == {"duplicate": 19}
    assert [fault.name for fault in result.faults] == ["kill-after:postgres.COMMIT"]
    assert result.replay.reproduced
    assert main(["report", str(folder)]) == 1
