"""What an outsider sees in a directory."""

import json
from pathlib import Path

from rig.connector import Record


def read_files(directory: str | Path) -> list[Record]:
    return [
        Record(**json.loads(line))
        for path in sorted(Path(directory).glob("*.jsonl"))
        for line in path.read_bytes().splitlines()
    ]


def staged_files(directory: str | Path) -> list[str]:
    return [path.name for path in Path(directory).glob(".staged/*")]
