"""rig report FOLDER..."""

import argparse
import sys
from pathlib import Path

_USAGE_ERROR = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", nargs="+", type=Path, metavar="FOLDER", help="that of a run, or of each shard"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the result as JSON")
    parser.add_argument("--junit", type=Path, metavar="FILE", help="write it as JUnit XML")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write a copy of the page")


def run(arguments: argparse.Namespace) -> int:
    from rig.oracle import BadInput
    from rig.qualify.judge import judge
    from rig.report.publishing import publish

    try:
        result = judge(*arguments.folders)
        # The page of several shards must not replace that of the one whose folder it is in.
        page_name = "merged.html" if len(arguments.folders) > 1 else "report.html"
        publish(result, arguments.json, arguments.junit, arguments.html, page_name=page_name)
    except (BadInput, OSError) as error:
        print(f"rig report: {error}", file=sys.stderr)
        return _USAGE_ERROR
    return result.verdict.exit_code
