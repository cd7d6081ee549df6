"""The command line that repeats a campaign's faults."""

import inspect
import shlex
from collections.abc import Callable, Sequence

from rig.contracts import SinkSubject
from rig.qualify.campaign.options import Options
from rig.qualify.subjects import SUBJECTS

_MOST_LISTED = 50


def replay_command(sink: Sequence[str], options: Options, faults: Sequence[str]) -> str:
    """`sink` is the option that names the sink, with its value."""
    words = ["rig", "campaign", *sink, "--seed", str(options.seed)]
    if options.rate != Options.rate:
        words += ["--rate", str(options.rate)]
    if options.deadline != Options.deadline:
        words += ["--deadline", f"{options.deadline:g}s"]
    if options.replay is not None or len(faults) <= _MOST_LISTED:
        return shlex.join([*words, "--replay", ",".join(faults) or "none"])
    # The seed gives the same faults in the same order, in far fewer words.
    only = ["--only", ",".join(options.only)] if options.only else []
    return shlex.join([*words, *only, "--faults", str(len(faults))])


def sink_option(make_subject: Callable[..., SinkSubject], name: str | None) -> list[str]:
    for store, built_in in SUBJECTS.items():
        if make_subject is built_in:
            return ["--to", store]
    if not name and inspect.isfunction(make_subject):
        name = f"{inspect.getfile(make_subject)}:{make_subject.__name__}"
    return ["--sink", name or "FILE.py:FUNCTION"]
