"""The `rig` command. Only the module of the subcommand that is asked for gets imported."""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence

_COMMANDS = {
    "servers": ("rig.servers.command", "install servers, or keep them running between tests"),
    "doctor": ("rig.servers.doctor", "say which servers are available, and how to get the rest"),
    "verify": ("rig.oracle.command", "compare observed rows with expected ones"),
    "init": ("rig.commands.init", "run a pipeline without faults, and draft its rig.toml"),
    "qualify": ("rig.commands.qualify", "crash a pipeline at its commits, and judge its output"),
    "campaign": ("rig.commands.campaign", "soak a sink in faults, on the reference engine"),
    "report": ("rig.report.command", "judge the folder of a run again, and render its result"),
}
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Rows are quoted in any locale.
    parser = argparse.ArgumentParser(
        prog="rig", description="Check a delivery guarantee against real servers and real crashes."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module_name, summary) in _COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:
            module = importlib.import_module(module_name)
            module.add_arguments(subparser)
    arguments = parser.parse_args(argv)
    try:
        return int(module.run(arguments))
    except KeyboardInterrupt:
        return _INTERRUPTED
