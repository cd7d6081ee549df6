"""The placeholders in commands, variables and rendered files, such as `{postgres.url}`."""

import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator

from rig.oracle import BadInput
from rig.qualify.spec.names import nearest

VARIABLES = {
    "state": "RIG_STATE_DIR",
    "port": "RIG_PORT",
    "job": "RIG_JOB",
    "instance": "RIG_INSTANCE",
    "input": "RIG_INPUT",
    "output": "RIG_OUTPUT",
}
"""The placeholders that stand for a variable."""
PARTS = ("url", "host", "port", "user", "password", "database", "jdbc_url")
"""What follows the name of a resource."""

_ANY = re.compile(r"(?<!\$)\{(RIG_\w+|[a-z]\w*(?:\.\w+)?)\}")
_OF_A_VARIABLE = re.compile(r"(?<!\$)\{(RIG_\w+)\}")
_SHELL_SYNTAX = re.compile(r"[|&;<>$`*\n]|^\s*\w+=")
_QUOTED = re.compile(r"""'[^']*'|"[^"$`]*\"""")


class Script(str):
    """A word that a shell will run, so that the values in it must be quoted."""


class Code(str):
    """A word with a program in it, whose braces are its own unless they hold a RIG_ variable."""


def as_words(command: str) -> list[str]:
    """Only a command that needs a shell gets one, so that signals reach the program itself."""
    if _SHELL_SYNTAX.search(_QUOTED.sub("", command)):
        return ["sh", "-c", Script(command)]
    try:
        return shlex.split(command)
    except ValueError as error:
        raise BadInput(f"Cannot read the command {command!r}: {error}.") from None


def fill(text: str, value_of: Callable[[str], str | None]) -> str:
    """Braces for which there is no value stay as they are, since many formats have their own."""

    def replacement(found: re.Match[str]) -> str:
        if (value := value_of(found[1])) is None:
            return found[0]
        return shlex.quote(value) if isinstance(text, Script) else value

    return _pattern(text).sub(replacement, text)


def resources_in(texts: Iterable[str], known: Collection[str]) -> Iterator[str]:
    """Yield the resources that are named. Raises BadInput for a placeholder that is misspelt."""
    for name in (name for text in texts for name in _pattern(text).findall(text)):
        resource, dot, part = name.partition(".")
        if resource in known and dot:
            if part not in PARTS:
                raise _misspelt(name, f"{resource}.{nearest(part, PARTS, 0.6) or 'url'}")
            yield resource
        elif part in PARTS:
            raise _misspelt(name, f"{nearest(resource, known)}.{part}")
        elif name not in VARIABLES and (meant := nearest(name, VARIABLES, 0.85)):
            raise _misspelt(name, meant)


def _pattern(text: str) -> re.Pattern[str]:
    return _OF_A_VARIABLE if isinstance(text, Code) else _ANY


def _misspelt(name: str, meant: str) -> BadInput:
    return BadInput(f"There is no placeholder {{{name}}}; the nearest is {{{meant}}}.")
