"""rig campaign (--to STORE | --sink FILE.py:FUNCTION) --duration TIME"""

import argparse
import re
import secrets
import signal
import sys
from decimal import Decimal
from functools import partial
from threading import Event

from rig.commands.options import USAGE_ERROR, add_result_options, clear_results, duration
from rig.oracle import BadInput, printable
from rig.qualify.campaign.options import Options
from rig.qualify.subjects import SUBJECTS
from rig.servers import Pool, ServerError, Unavailable
from rig.servers.pool import WAYS
from rig.verdict import Verdict

_SCALES = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9}


def count(text: str) -> int:
    if not (found := re.fullmatch(r"([0-9]*\.?[0-9]+) ?([kMG]?)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a count such as 500, 20k or 15M")
    return int(Decimal(found[1]) * _SCALES[found[2]])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sink = parser.add_argument_group("the sink").add_mutually_exclusive_group(required=True)
    sink.add_argument("--to", choices=SUBJECTS, help="a built-in one")
    sink.add_argument(
        "--sink", metavar="FILE.py:FUNCTION", help="your own: a function that returns a SinkSubject"
    )

    group = parser.add_argument_group(
        "the length", "It tries each kind of fault once, and goes on until all of these are met."
    )
    add = partial(group.add_argument, default=argparse.SUPPRESS)
    add("--duration", type=duration, metavar="TIME", help="such as 90s, 10m or 2h")
    add("--events", type=count, metavar="N", help="such as 500k or 15M")
    add("--faults", type=count, metavar="N", help="such as 100")

    add = partial(parser.add_argument_group("the faults").add_argument, default=argparse.SUPPRESS)
    time = partial(add, type=duration, metavar="TIME")
    add("--rate", type=count, metavar="N", help=f"events a second, at most; default {Options.rate}")
    time("--gap", help=f"the mean wait from a recovery to the next fault; default {Options.gap}s")
    time("--deadline", help=f"for each step of a recovery; default {Options.deadline}s")
    add("--seed", type=int, metavar="N", help="of the input and the faults; default random")
    add(
        "--only",
        type=lambda text: text.split(","),
        action="extend",
        metavar="FAULT,...",
        help="inject no others; a name such as kill:worker, or a kind such as exit",
    )
    add(
        "--replay",
        type=lambda text: [] if text == "none" else text.split(","),
        metavar="FAULT,...",
        help="inject just these, in this order; or `none`",
    )
    add(
        "--no-narrow",
        dest="narrow",
        action="store_false",
        help="on FAIL, do not look for the fewest faults",
    )
    add("--servers", choices=WAYS, help="force one way to get servers")
    add_result_options(parser)


def run(arguments: argparse.Namespace) -> int:
    given = {"seed": secrets.randbelow(10**6), **vars(arguments)}
    to, sink, folder = given.pop("to"), given.pop("sink"), given.pop("folder")
    files, way = [given.pop(name) for name in ("json", "junit", "html")], given.pop("servers", None)
    try:
        options = Options(**given)
        with Pool(way) as pool:
            pool.choose("kafka")  # First, so that a missing driver gets a clear error.
            from rig.qualify.campaign.campaign import campaign
            from rig.qualify.spec.loading import load
            from rig.report import live, publish

            subject = SUBJECTS[to] if to else load(sink)
            clear_results(files)
            with live() as listener:
                stop = _stop_on_signal()
                result = campaign(subject, options, pool, folder, listener, stop, sink_name=sink)
        publish(result, *files)
    except (BadInput, Unavailable, ServerError, OSError, MemoryError) as error:
        print(f"rig campaign: {printable(str(error))}", file=sys.stderr)
        return USAGE_ERROR if isinstance(error, BadInput) else Verdict.INCONCLUSIVE.exit_code
    return result.verdict.exit_code


def _stop_on_signal() -> Event:
    """Hours of output are worth judging, so only a second signal ends the run at once."""
    stop = Event()

    def handle(*details: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()
        print("Stopping after this fault, to judge the output. Again to quit.", file=sys.stderr)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop
