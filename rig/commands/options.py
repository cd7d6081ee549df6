"""The options that `rig qualify` and `rig campaign` share."""

import argparse
import re
from functools import partial
from pathlib import Path

from rig.oracle import BadInput

USAGE_ERROR = 2
_UNITS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600}


def duration(text: str) -> float:
    if not (found := re.fullmatch(r"([0-9]*\.?[0-9]+) ?(ms|s|m|h|)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 30s, 5m or 2h")
    return float(found[1]) * _UNITS[found[2]]


def add_result_options(parser: argparse.ArgumentParser) -> None:
    add = partial(parser.add_argument_group("the result").add_argument, type=Path, metavar="FILE")
    add("--folder", metavar="FOLDER", help="where the run is kept; default under rig-runs/")
    add("--json", help="write the result as JSON")
    add("--junit", help="write it as JUnit XML")
    add("--html", help="write a copy of the page")


def clear_results(files: list[Path | None], source: str | None = None) -> None:
    """Fail before the work if a result cannot be written, and leave no stale verdict."""
    for path in filter(None, files):
        if source and path.resolve() == Path(source).resolve():
            raise BadInput(f"The result would overwrite the input, {path}.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"")
        except OSError as error:
            raise BadInput(f"Cannot write {path}: {error.strerror}.") from error
