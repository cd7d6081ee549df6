"""The command line that repeats a run with just some faults."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from rig.oracle import Workload
from rig.qualify.spec.spec import ABORTED_INPUT, Spec

_MOST_BYTES_READ = 1_000_000
_WORD = re.compile(r"\b[A-Z][A-Z0-9_]+\b")
_EVERYWHERE = {"HOME", "LANG", "PATH", "PWD", "SHELL", "TERM", "TMPDIR", "USER", "CI", "_"}
_SECRET_NAME = re.compile(
    r"PASS|PW|PIN|SECRET|TOKEN|KEY|CRED|AUTH|LOGIN|PRIVATE|SALT|COOKIE|DSN|URL|URI"
)
_PLAIN_VALUE = re.compile(r"[0-9.]{1,7}|[a-z_./,-]{0,24}|[A-Z_]{1,12}|True|False")
"""A number or plain words. A mix of cases, or of letters and digits, is how a secret looks."""


def replay_command(spec: Spec, faults: Sequence[str], redact: Callable[[str], str]) -> str:
    words = ["rig", "qualify", *_options(spec), "--replay", ",".join(faults) or "none"]
    command = shlex.join([*words, "--", *map(redact, spec.command)])
    return " ".join([*_environment(spec, redact), command])


def _options(spec: Spec) -> Iterator[str]:
    for option in fields(spec):
        value, flag = getattr(spec, option.name), f"--{option.name.replace('_', '-')}"
        if not option.metadata.get("replayed") or (value == option.default and flag != "--claim"):
            continue
        if isinstance(value, Workload):
            yield from (flag, f"{type(value).__module__}:{type(value).__qualname__}")
        elif isinstance(value, list | tuple):
            yield from (word for item in value for word in (flag, item))
        else:
            yield from [flag] if value is True else [flag, str(value)]
    if ABORTED_INPUT in spec.skip:
        yield from ("--skip", ABORTED_INPUT)


def _environment(spec: Spec, redact: Callable[[str], str]) -> Iterator[str]:
    """The rig's own variables, and those that the command or a file in it mentions.

    A value that could be a secret is left for the reader's shell to fill in.
    """
    own = {name for name in os.environ if re.fullmatch(r"RIG_\w+_URL", name)}
    mentioned = {name for text in _texts(spec.command) for name in _WORD.findall(text)}
    for name in sorted(own | ((mentioned - _EVERYWHERE) & os.environ.keys())):
        value = os.environ[name]
        is_plain = _PLAIN_VALUE.fullmatch(value) and redact(value) == value
        if is_plain and not _SECRET_NAME.search(name):
            yield f"{name}={value}"
        else:
            yield f'{name}="${name}"'


def _texts(command: Sequence[str]) -> Iterator[str]:
    """The command's words, and the contents of the small files that they name."""
    for word in command:
        yield word
        with suppress(OSError, ValueError):
            if Path(word).is_file() and Path(word).stat().st_size < _MOST_BYTES_READ:
                content = Path(word).read_bytes()
                if b"\0" not in content:  # An interpreter mentions many that it never reads.
                    yield content.decode(errors="replace")
