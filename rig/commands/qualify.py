"""rig qualify [OPTIONS] -- COMMAND"""

import argparse
import signal
import sys
from functools import partial
from pathlib import Path
from typing import Any

from rig.commands.options import USAGE_ERROR, add_result_options, clear_results, duration
from rig.oracle import WORKLOADS, BadInput, printable
from rig.qualify.judge import CLAIMS
from rig.qualify.options import USUAL_BUDGET, Options
from rig.qualify.plan import FAMILIES
from rig.qualify.result import Verdict
from rig.servers import Pool, Unavailable
from rig.servers.pool import WAYS
from rig.servers.recipe import store_names


def _names(text: str) -> list[str]:
    return [] if text == "none" else [name.strip() for name in text.split(",")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s (--workload NAME | --input FILE --key COLUMN) --to STORE -- COMMAND"
    parser.epilog = f"The families of faults: {', '.join(FAMILIES)}."
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="the pipeline, after --")

    add = partial(parser.add_argument_group("the pipeline").add_argument, default=argparse.SUPPRESS)
    add("--workload", metavar="NAME", help=f"{', '.join(WORKLOADS)}, or FILE.py:CLASS")
    add("--input", metavar="FILE", help="your own input: CSV, JSON Lines or Parquet")
    add("--key", action="append", metavar="COLUMN", help="with --input: identifies an output row")
    add("--partition-by", metavar="COLUMN", help="with --input: the key of each message")
    add("--to", required=True, choices=store_names(), help="the store that it writes to")
    add("--claim", choices=CLAIMS, help=f"default {Options.claim}")
    add("--ignore", action="append", metavar="COLUMN", help="do not compare this column")
    add("--table", metavar="COLUMNS", help="the output's definition, as in 'id bigint, note text'")
    add("--keyed", action="store_true", help="it upserts, so give the output a primary key")
    add("--instances", type=int, metavar="N", help="how many copies of it run; default 1")

    add = partial(parser.add_argument_group("the faults").add_argument, default=argparse.SUPPRESS)
    time = partial(add, type=duration, metavar="TIME")
    time(
        "--budget", help=f"for faults; default {USUAL_BUDGET}s, or until each family has been tried"
    )
    time("--deadline", help=f"how long it may make no progress; default {Options.deadline}s")
    time("--settle", help=f"how long to wait for late output; default {Options.settle}s")
    add("--rate", type=float, metavar="N", help=f"events a second; default {Options.rate}")
    add("--seed", type=int, metavar="N", help="of the input and the faults; default random")
    names = partial(add, type=_names, action="extend")
    names("--only", metavar="FAMILY,...", help="inject no other faults")
    names("--skip", metavar="FAMILY,...", help="leave these faults out")
    names("--replay", metavar="FAULT,...", help="inject just these, in this order; or `none`")
    add("--wipe-state", action="store_true", help="also restart it with an empty RIG_STATE_DIR")
    add("--no-narrow", dest="narrow", action="store_false", help="on FAIL, stop at once")
    add("--servers", choices=WAYS, help="force one way to get servers")
    add_result_options(parser)


def run(arguments: argparse.Namespace) -> int:
    options = vars(arguments)
    files = [options.pop(name) for name in ("json", "junit", "html")]
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN or number is not signal.SIGHUP:
            signal.signal(number, signal.default_int_handler)
    try:
        with Pool(options.get("servers")) as pool:
            # Before the imports, so that a driver that is not installed gets a clear error.
            for store in {"kafka", options["to"]}:
                pool.choose(store)
            clear_results(files, options.get("input"))
            return _qualify(options, pool, files)
    except (BadInput, Unavailable) as error:
        print(f"rig qualify: {printable(str(error))}", file=sys.stderr)
        return USAGE_ERROR if isinstance(error, BadInput) else Verdict.INCONCLUSIVE.exit_code
    except (OSError, MemoryError) as error:
        print(f"INCONCLUSIVE: the run could not be kept or judged: {error}", file=sys.stderr)
        return Verdict.INCONCLUSIVE.exit_code


def _qualify(options: dict[str, Any], pool: Pool, files: list[Path | None]) -> int:
    from rig.qualify.api import Interrupted, qualify
    from rig.report import live, publish

    try:
        with live() as listener:
            result = qualify(**options, pool=pool, listener=listener)
    except Interrupted as interruption:
        result = interruption.result
    publish(result, *files)
    return result.verdict.exit_code
