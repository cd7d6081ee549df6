"""rig qualify [NAME...], or rig qualify [OPTIONS] -- COMMAND"""

import argparse
import signal
import sys
from collections.abc import Callable
from dataclasses import MISSING, Field, fields, replace
from pathlib import Path
from typing import Any

from rig.commands.options import USAGE_ERROR, add_result_options, clear_results, duration
from rig.oracle import BadInput, printable
from rig.qualify.catalogue import families
from rig.qualify.spec.servers import own_servers, pool_for
from rig.qualify.spec.spec import CLAIMS, FAULTS, LIFE, MACHINE, PIPELINE, Spec, flag_of, names_in
from rig.qualify.spec.toml_file import FILE_NAME, RESULT_KEYS, Pipelines
from rig.servers import Pool, Unavailable
from rig.servers.pool import WAYS
from rig.servers.recipe import store_names
from rig.verdict import Verdict

_Files = list[Path | None]


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError("write it as NAME=VALUE")
    return name, value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [NAME...]\n"
        "       %(prog)s (--workload NAME | --input FILE --key COLUMN) --to STORE -- COMMAND"
    )
    names = ", ".join(family.name for family in families())
    parser.epilog = f"The families of faults: {names}."
    text = "pipelines in rig.toml, by default all; or with --to, the command after --"
    parser.add_argument("command", nargs="*", metavar="NAME | COMMAND", help=text)
    parser.add_argument("--file", type=Path, help=f"read this in place of {FILE_NAME}")
    titles = (PIPELINE, LIFE, FAULTS, MACHINE)
    groups = {title: parser.add_argument_group(title) for title in titles}
    for option in fields(Spec):
        if option.metadata:
            add_option(groups[option.metadata["group"]].add_argument, option)
    add_result_options(parser)


def add_option(add: Callable[..., object], option: Field[Any]) -> None:
    add(flag_of(option), dest=option.name, default=argparse.SUPPRESS, **_how_to_read(option))


def _how_to_read(option: Field[Any]) -> dict[str, Any]:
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
        "COMMAND": {},
        "NAME=VALUE": {"type": _pair, "action": "append"},
    }
    reader = readers.get(form, {"action": "append"} if default == () else {})
    if form.endswith(",..."):
        reader = {"type": names_in, "action": "extend"}
    return {"metavar": form, "help": text, **reader}


def given_options(arguments: argparse.Namespace) -> dict[str, Any]:
    options = {name: value for name, value in vars(arguments).items() if value is not None}
    return options | {name: dict(options[name]) for name in ("env", "stores") if name in options}


def run(arguments: argparse.Namespace) -> int:
    def work() -> int:
        verdicts = {}
        for spec, files in (runs := _runs(given_options(arguments))):
            name = spec.origin.name if spec.origin else ""
            if len(runs) > 1:
                print(f"\n[{name}]", flush=True)
            verdicts[name], is_interrupted = _qualify(spec, files)
            if is_interrupted:
                break
        if len(runs) > 1:
            print("", *(f"{name}: {verdict}" for name, verdict in verdicts.items()), sep="\n")
        return Verdict.merge(verdicts.values()).exit_code

    return guarded("rig qualify", work)


def guarded(command: str, work: Callable[[], int]) -> int:
    """Do the work, with signals ending it in good order, and give each error its exit code."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN or number is not signal.SIGHUP:
            signal.signal(number, _interrupt)
    try:
        return work()
    except (BadInput, Unavailable) as error:
        print(f"{command}: {printable(str(error))}", file=sys.stderr)
        return USAGE_ERROR if isinstance(error, BadInput) else Verdict.INCONCLUSIVE.exit_code
    except (OSError, MemoryError) as error:
        print(f"INCONCLUSIVE: the run could not be kept or judged: {error}", file=sys.stderr)
        return Verdict.INCONCLUSIVE.exit_code


def _runs(options: dict[str, Any]) -> list[tuple[Spec, _Files]]:
    """Each pipeline that is asked for, with the files for its result."""
    words, path = options.pop("command"), options.pop("file", None)
    given = [options.pop(name, None) for name in RESULT_KEYS]
    if "to" in options or (words and not path and not Path(FILE_NAME).exists()):
        if not options.keys() & {"to", "workload", "input"} and len(words) == 1:
            raise BadInput(f"There is no {FILE_NAME} here to find {words[0]!r} in.")
        return [(Spec(command=words, **options), given)]
    if not path and not Path(FILE_NAME).exists():
        raise BadInput(f"There is no {FILE_NAME} here. `rig init -- COMMAND` writes one.")
    pipelines = Pipelines(path or Path(FILE_NAME))
    names = list(dict.fromkeys(words)) or pipelines.names
    runs = []
    for name in names:
        spec, files = pipelines.spec(name, **options), given
        if len(names) > 1:
            files = [file and file.with_stem(f"{file.stem}-{name}") for file in given]
            spec = replace(spec, folder=options["folder"] / name) if "folder" in options else spec
        own = (pipelines.result_file(name, key) for key in RESULT_KEYS)
        runs.append((spec, [file or other for file, other in zip(files, own, strict=True)]))
    for spec, files in runs[1:]:  # A mistake in the last must not wait for the first to end.
        from rig.qualify.api import prepared

        with Pool(spec.servers) as pool, prepared(spec, pool_for(spec, pool)):
            clear_results(files, _read_by(spec))
    return runs


def _read_by(spec: Spec) -> list[Path]:
    files = [spec.directory / source.file for source in spec.sources if source.file]
    return [*files, spec.origin.path] if spec.origin else files


def _qualify(spec: Spec, files: _Files) -> tuple[Verdict, bool]:
    """Also return whether it was interrupted."""
    with Pool(spec.servers) as servers:
        pool = pool_for(spec, servers)
        # Before the imports, so that a driver that is not installed gets a clear error.
        own = own_servers(spec, pool)
        clear_results(files, _read_by(spec))
        for name in spec.resources.keys() - own:
            pool.start(spec.resources[name])  # They start while the rest is imported.

        from rig.qualify.api import qualify_spec
        from rig.qualify.explore.run import Interrupted
        from rig.report import live, publish

        is_interrupted = False
        try:
            with live() as listener:
                result = qualify_spec(spec, pool, listener)
        except Interrupted as interruption:
            result, is_interrupted = interruption.result, True
        publish(result, *files)
        return result.verdict, is_interrupted


def _interrupt(*details: object) -> None:
    """A second signal must not cut short the tidying up, or it would leave folders behind."""

    def explain(*details: object) -> None:
        print("The rig is ending what it has started, and will then exit.", file=sys.stderr)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, explain)
    raise KeyboardInterrupt
