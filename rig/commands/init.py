"""rig init [OPTIONS] -- COMMAND"""

import argparse
import re
import sys
import tomllib
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from rig.commands.qualify import add_option, given_options, guarded
from rig.oracle import BadInput, Feed, printable
from rig.qualify.spec.ends import InputSpec, OutputSpec
from rig.qualify.spec.replay import variables_mentioned
from rig.qualify.spec.spec import Spec
from rig.qualify.spec.toml_file import FILE_NAME
from rig.servers import Pool, Unavailable
from rig.servers.recipe import store_names
from rig.servers.server import url_variable
from rig.verdict import Verdict

_OPTIONS = (
    *("input", "partition_by", "from_", "to", "table", "env", "stores", "setup", "render"),
    *("batch", "deadline", "settle", "servers"),
)
_SAMPLE_EVENTS = 300
_DEADLINE_SECONDS = 30
_SLOW_TO_START = ("cassandra",)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--input FILE] [--env NAME=VALUE] [--setup COMMAND] -- COMMAND"
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="the pipeline, after --")
    parser.add_argument("--name", default="pipeline", help=f"its name in {FILE_NAME}")
    for option in fields(Spec):
        if option.name in _OPTIONS:
            add_option(parser.add_argument, option)


def run(arguments: argparse.Namespace) -> int:
    return guarded("rig init", lambda: _init(given_options(arguments)))


def _init(options: dict[str, Any]) -> int:
    name, path = options.pop("name"), Path(FILE_NAME)
    earlier = _text_before(path, name)
    file, table = options.pop("input", None), options.pop("table", None)
    named = [options.pop(end, "") for end in ("from_", "to")]
    source = InputSpec(resource=named[0], file=file, partition_by=options.pop("partition_by", None))
    options.setdefault("deadline", _DEADLINE_SECONDS)
    # These two ends do nothing, and only fill the places of those that are to be found.
    ends: dict[str, Any] = {
        "inputs": [InputSpec(run=["true"])],
        "outputs": [OutputSpec(resource="http")],
    }
    spec = Spec(**options, **ends, workload="copy")
    with Pool(spec.servers) as pool:
        spec = replace(spec, stores={s: s for s in _stores(spec, named, pool)} | {**spec.stores})

        from rig.qualify.init.discovery import discover
        from rig.qualify.init.draft import draft

        if not file:
            source = replace(source, file=_write_sample(name))
        seen = discover(spec, source, table, pool, lambda step: print(step, file=sys.stderr))
        text = draft(name, spec, source, table, seen)
    path.write_text(f"{earlier.rstrip()}\n\n{text}" if earlier else text, "utf-8")
    print(printable(f"\n{text}\nThat is now in {path}."))
    if seen.outputs:
        return 0
    advice = "" if file else " Give it rows of its own, with --input FILE."
    log = seen.log and f" The pipeline's log ends:\n{seen.log}"
    print(printable(f"It is not complete.{advice}{log}"))
    return Verdict.INCONCLUSIVE.exit_code


def _text_before(path: Path, name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]*", name):
        raise BadInput("Make the --name of letters, digits, `_` and `-`.")
    try:
        text = path.read_text("utf-8-sig") if path.exists() else ""
        if name in tomllib.loads(text):
            raise BadInput(f"{path} already has [{name}]. Remove that, or give another --name.")
    except (UnicodeError, tomllib.TOMLDecodeError) as error:
        raise BadInput(f"Cannot add to {path}: {error}.") from None
    return text


def _stores(spec: Spec, named: list[str], pool: Pool) -> list[str]:
    """Those that it may use. If nothing says which, it gets all that are installed."""
    words = variables_mentioned(spec.command, spec.directory)
    found = [store for store in store_names() if url_variable(store) in words or store in named]
    if named[1] and not named[0]:
        found.append("kafka")
    if named[1] or spec.resources.keys() - {"http"}:
        return found
    for store in store_names():
        with suppress(Unavailable):
            found += [store] if store not in _SLOW_TO_START and pool.choose(store) else []
    return found


def _write_sample(name: str) -> str:
    if not (path := Path(f"{name}.jsonl")).exists():
        events = Feed(step_ms=250).events(0, _SAMPLE_EVENTS)
        path.write_bytes(b"".join(event.json() + b"\n" for event in events))
    return str(path)
