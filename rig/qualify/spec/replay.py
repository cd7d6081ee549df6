"""The command line that repeats a run with just some faults."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from itertools import chain
from pathlib import Path
from typing import Any

from rig.adapters._input import FEATURES
from rig.oracle import Workload
from rig.qualify.spec.placeholders import Script
from rig.qualify.spec.spec import Spec, flag_of
from rig.qualify.spec.toml_file import FILE_NAME

_MOST_BYTES_READ = 1_000_000
_WORD = re.compile(r"\b[A-Z][A-Z0-9_]+\b")
_EVERYWHERE = {"HOME", "LANG", "PATH", "PWD", "SHELL", "TERM", "TMPDIR", "USER", "CI", "_"}
_SECRET_NAME = re.compile(
    r"PASS|PW|PIN|SECRET|TOKEN|KEY|CRED|AUTH|LOGIN|PRIVATE|SALT|COOKIE|DSN|URL|URI"
)
_PLAIN_VALUE = re.compile(r"[0-9.]{1,7}|[a-z_./,-]{0,24}|[A-Z_]{1,12}|True|False")
"""A number or plain words. A mix of cases, or of letters and digits, is how a secret looks."""


def replay_command(spec: Spec, faults: Sequence[str], redact: Callable[[str], str]) -> str:
    words = ["rig", "qualify", *map(redact, _options(spec)), "--replay", ",".join(faults) or "none"]
    if not spec.origin:
        words += ["--", *map(redact, spec.command)]
    return " ".join([*_environment(spec, redact), shlex.join(words)])


def _options(spec: Spec) -> Iterator[str]:
    if origin := spec.origin:
        yield origin.name
        yield from () if origin.path == Path(FILE_NAME) else ("--file", str(origin.path))
    for option in fields(spec):
        value, flag = getattr(spec, option.name), flag_of(option)
        if origin:
            is_needed = option.name in {"seed", *origin.overridden}
        else:
            is_needed = value != option.default or flag == "--claim"
        if option.metadata.get("replayed") and is_needed:
            yield from _spelt(flag, option.metadata["form"], value)
    if features := [name for name in spec.skip if name in FEATURES]:
        yield from ("--skip", ",".join(features))


def _spelt(flag: str, form: str, value: Any) -> list[str]:
    if isinstance(value, Workload):
        values = [f"{type(value).__module__}:{type(value).__qualname__}"]
    elif form == "COMMAND":
        values = (
            [value[-1] if isinstance(value[-1], Script) else shlex.join(value)] if value else []
        )
    elif isinstance(value, Mapping):
        values = [f"{name}={_without_secret(name, text)}" for name, text in value.items()]
    elif isinstance(value, list | tuple):
        values = list(value)
    elif isinstance(value, bool):
        return [flag] * value
    else:
        values = [str(value)]
    return [word for one in values for word in (flag, one)]


def _without_secret(name: str, value: str) -> str:
    return "***" if _SECRET_NAME.search(name) and "{" not in value else value


def _environment(spec: Spec, redact: Callable[[str], str]) -> Iterator[str]:
    """The rig's own variables, and those that the command or a file in it mentions.

    A value that could be a secret is left for the reader's shell to fill in.
    """
    own = {name for name in os.environ if re.fullmatch(r"RIG_\w+_URL", name)}
    mentioned = variables_mentioned(chain(*spec.processes.values()), spec.directory) - {*spec.env}
    for name in sorted(own | ((mentioned - _EVERYWHERE) & os.environ.keys())):
        value = os.environ[name]
        is_plain = _PLAIN_VALUE.fullmatch(value) and redact(value) == value
        if is_plain and not _SECRET_NAME.search(name):
            yield f"{name}={value}"
        else:
            yield f'{name}="${name}"'


def variables_mentioned(command: Iterable[str], directory: Path) -> set[str]:
    """In the command's words, and in the small files that they name."""
    texts = []
    for word in command:
        texts.append(word)
        with suppress(OSError, ValueError):
            if (path := directory / word).is_file() and path.stat().st_size < _MOST_BYTES_READ:
                content = path.read_bytes()
                if b"\0" not in content:  # An interpreter mentions many that it never reads.
                    texts.append(content.decode(errors="replace"))
    return {name for text in texts for name in _WORD.findall(text)}
