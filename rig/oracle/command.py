"""Compare an output file with the expected one, exactly."""

import argparse
import dataclasses
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rig.oracle import BadInput, compare, printable
from rig.oracle.files import Part, find_parts

_FORMAT = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "expected",
        metavar="EXPECTED",
        help="a CSV, JSON Lines or Parquet file, compressed or not; a folder; or a quoted pattern",
    )
    parser.add_argument("observed", metavar="OBSERVED", help="any of those")
    parser.add_argument(
        "--key",
        action="append",
        required=True,
        metavar="COLUMN",
        help="a column that identifies a row; repeat it for several",
    )
    parser.add_argument(
        "--ignore", action="append", default=[], metavar="COLUMN", help="do not compare this column"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the result here")


def run(arguments: argparse.Namespace) -> int:
    try:
        if arguments.json:
            _clear(arguments.json, inputs=[arguments.expected, arguments.observed])
        with _progress_bar() as progress:
            found = compare(
                arguments.expected,
                arguments.observed,
                arguments.key,
                ignore=arguments.ignore,
                progress=progress,
            )
    except (BadInput, FileNotFoundError, IsADirectoryError, PermissionError) as error:
        print(f"rig verify: {printable(str(error))}", file=sys.stderr)
        return 2
    except (OSError, MemoryError) as error:
        print(f"INCONCLUSIVE: the comparison could not finish: {error}", file=sys.stderr)
        return 3

    if not found.exact:
        verdict, code = "FAIL", 1
    else:
        verdict, code = ("PASS", 0) if found.expected_rows else ("INCONCLUSIVE", 3)
    print(f"{verdict}: {found}")
    if arguments.json:
        result = {"format": _FORMAT, "verdict": verdict, **dataclasses.asdict(found)}
        arguments.json.write_text(json.dumps(result, indent=2) + "\n")
    return code


def _clear(result: Path, inputs: list[str]) -> None:
    """Fail before the work if the result cannot be written, and leave no stale verdict in it."""
    is_new = not result.exists()
    result.open("a").close()  # It must exist, to show whether a folder or pattern takes it in.
    for given in inputs:
        if any(result.samefile(part.path) for part in _parts_if_any(given)):
            if is_new:
                result.unlink()
            raise BadInput(f"--json would overwrite {result}, which is among the files to compare.")
    result.write_text("")


def _parts_if_any(given: str) -> list[Part]:
    try:
        return find_parts(given)
    except BadInput:  # The comparison says what is wrong.
        return []


@contextmanager
def _progress_bar() -> Iterator[Callable[[str, float], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    # DuckDB's progress is too uneven for an estimate of the time that is left.
    columns = *Progress.get_default_columns()[:-1], TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=1)
        yield lambda step, done: bar.update(task, description=step, completed=done)
