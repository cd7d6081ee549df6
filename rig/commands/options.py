"""The options that `rig qualify` and `rig campaign` share."""

import argparse
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from rig.oracle import BadInput
from rig.qualify.spec.spec import seconds

USAGE_ERROR = 2


def duration(text: str) -> float:
    try:
        return seconds(text)
    except BadInput as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_result_options(parser: argparse.ArgumentParser) -> None:
    add = partial(parser.add_argument_group("the result").add_argument, type=Path, metavar="FILE")
    add("--folder", metavar="FOLDER", help="where the run is kept; default under rig-runs/")
    add("--json", help="write the result as JSON")
    add("--junit", help="write it as JUnit XML")
    add("--html", help="write a copy of the page")


def clear_results(files: list[Path | None], sources: Iterable[str | Path] = ()) -> None:
    """Fail before the work if a result cannot be written, and leave no stale verdict."""
    for path in filter(None, files):
        if any(path.resolve() == Path(source).resolve() for source in sources):
            raise BadInput(f"The result would overwrite the input, {path}.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"")
        except OSError as error:
            raise BadInput(f"Cannot write {path}: {error.strerror}.") from error
