"""rig qualify [OPTIONS] -- COMMAND"""

import argparse
import signal
import sys
from dataclasses import MISSING, Field, fields
from pathlib import Path
from typing import Any

from rig.commands.options import USAGE_ERROR, add_result_options, clear_results, duration
from rig.oracle import BadInput, printable
from rig.qualify.catalogue import families
from rig.qualify.spec.spec import CLAIMS, FAULTS, MACHINE, PIPELINE, Spec
from rig.servers import Pool, Unavailable
from rig.servers.pool import WAYS
from rig.servers.recipe import store_names
from rig.verdict import Verdict


def _names(text: str) -> list[str]:
    return [] if text == "none" else [name.strip() for name in text.split(",")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s (--workload NAME | --input FILE --key COLUMN) --to STORE -- COMMAND"
    names = ", ".join(family.name for family in families())
    parser.epilog = f"The families of faults: {names}."
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="the pipeline, after --")
    groups = {title: parser.add_argument_group(title) for title in (PIPELINE, FAULTS, MACHINE)}
    for option in fields(Spec):
        if option.metadata:
            flag = f"--{'no-' * (option.default is True)}{option.name.replace('_', '-')}"
            groups[option.metadata["group"]].add_argument(
                flag, dest=option.name, default=argparse.SUPPRESS, **_how_to_read(option)
            )
    add_result_options(parser)


def _how_to_read(option: "Field[Any]") -> dict[str, Any]:
    form, text, default = option.metadata["form"], option.metadata["text"], option.default
    if not form:
        return {"action": "store_false" if default else "store_true", "help": text}
    if default and default is not MISSING:
        text += f"; default {default}{'s' * (form == 'TIME')}"
    readers: dict[str, dict[str, Any]] = {
        "TIME": {"type": duration},
        "N": {"type": float if option.type is float else int},
        "STORE": {"choices": store_names()},
        "CLAIM": {"choices": CLAIMS},
        "WAY": {"choices": WAYS},
    }
    reader = readers.get(form, {"action": "append"} if default == () else {})
    if form.endswith(",..."):
        reader = {"type": _names, "action": "extend"}
    return {"metavar": form, "help": text, "required": option.name == "to", **reader}


def run(arguments: argparse.Namespace) -> int:
    options = vars(arguments)
    files = [options.pop(name) for name in ("json", "junit", "html")]
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN or number is not signal.SIGHUP:
            signal.signal(number, _interrupt)
    try:
        with Pool(options.get("servers")) as pool:
            # Before the imports, so that a driver that is not installed gets a clear error.
            spec = Spec(**options)
            for store in spec.resources.values():
                pool.choose(store)
            clear_results(files, options.get("input"))
            for store in spec.resources.values():
                pool.start(store)  # They start while the rest is imported.
            return _qualify(options, pool, files)
    except (BadInput, Unavailable) as error:
        print(f"rig qualify: {printable(str(error))}", file=sys.stderr)
        return USAGE_ERROR if isinstance(error, BadInput) else Verdict.INCONCLUSIVE.exit_code
    except (OSError, MemoryError) as error:
        print(f"INCONCLUSIVE: the run could not be kept or judged: {error}", file=sys.stderr)
        return Verdict.INCONCLUSIVE.exit_code


def _qualify(options: dict[str, Any], pool: Pool, files: list[Path | None]) -> int:
    from rig.qualify.api import qualify
    from rig.qualify.explore.run import Interrupted
    from rig.report import live, publish

    try:
        with live() as listener:
            result = qualify(**options, pool=pool, listener=listener)
    except Interrupted as interruption:
        result = interruption.result
    publish(result, *files)
    return result.verdict.exit_code


def _interrupt(*details: object) -> None:
    """A second signal must not cut short the tidying up, or it would leave folders behind."""

    def explain(*details: object) -> None:
        print("The rig is ending what it has started, and will then exit.", file=sys.stderr)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, explain)
    raise KeyboardInterrupt
