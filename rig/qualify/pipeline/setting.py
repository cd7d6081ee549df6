"""What one command is told: its variables, its placeholders and its rendered files."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath

from rig.oracle import BadInput
from rig.qualify.spec.placeholders import PARTS, VARIABLES, fill
from rig.qualify.spec.spec import Spec
from rig.servers import Namespace, Unavailable, as_argument, subject_environment
from rig.servers.passwords import is_throwaway
from rig.servers.server import url_variable


class Setting:
    def __init__(
        self,
        spec: Spec,
        namespaces: Mapping[str, Namespace],
        ports: Mapping[str, int],
        own: Mapping[str, str],
        rendered_in: Path,
    ) -> None:
        """`ports` are those of the proxies, by resource. `own` are the rig's other variables.

        Each command has proxies of its own, so those that share `{state}` cannot share a rendered
        file. Their words and variables lead to a copy in `rendered_in`.
        """
        self._spec, self._namespaces, self._rendered_in = spec, namespaces, rendered_in
        self.directory = spec.directory
        self._parts: dict[str, str] = {}
        variables = subject_environment([])
        # A store's own variables, such as AWS_ENDPOINT_URL, lead to the resource of its name.
        for name, namespace in sorted(namespaces.items(), key=lambda n: n[0] == n[1].server.name):
            url = namespace.url_via(ports[name]) if name in ports else namespace.url
            usual = namespace.environment(url)
            variables |= {
                url_variable(name): usual.pop(url_variable(namespace.server.name)),
                **usual,
            }
            parts = namespace.address_parts(url).items()
            self._parts |= {f"{name}.{part}": value for part, value in parts}
        self.variables = variables | dict(own)
        self.variables |= {name: self.filled(value) for name, value in spec.env.items()}

    def words(self, command: Sequence[str]) -> list[str]:
        return [fill(self._redirected(word), self._argument) for word in command]

    def filled(self, text: str) -> str:
        return fill(self._redirected(text), self._value)

    def render(self) -> None:
        for name, template in self._spec.templates.items():
            content = self.filled(template).encode(errors="surrogateescape")
            for copy in _copies(name):
                (path := self._rendered_in / copy).parent.mkdir(parents=True, exist_ok=True)
                # A process that is starting must never find half of it.
                (draft := path.with_name(f".{path.name}.{os.getpid()}")).write_bytes(content)
                draft.replace(path)

    def _redirected(self, text: str) -> str:
        for copy in (copy for name in self._spec.templates for copy in _copies(name)):
            found = re.compile(rf"\{{(?:state|RIG_STATE_DIR)\}}/{re.escape(copy)}(?![\w.-])")
            text = type(text)(str(self._rendered_in / copy).join(found.split(text)))
        return text

    def _value(self, name: str) -> str | None:
        resource, _, part = name.partition(".")
        if resource in self._namespaces and part in PARTS:
            if name not in self._parts:
                raise BadInput(f"There is no {{{name}}}, since {resource} has no such address.")
            return self._parts[name]
        if not (variable := VARIABLES.get(name, name)).startswith("RIG_"):
            return None
        if variable not in self.variables:
            known = ", ".join(sorted(name for name in self.variables if name.startswith("RIG_")))
            raise BadInput(f"The command has {{{name}}}, but there are only {known}.")
        return self.variables[variable]

    def _argument(self, name: str) -> str | None:
        """Anyone on the machine can read a command line."""
        if (value := self._value(name)) is None:
            return None
        resource, _, part = name.partition(".")
        if part in ("password", "jdbc_url") and self._namespaces[resource].server.way == "url":
            password = self._parts[f"{resource}.password"]
            if password and not is_throwaway(password):
                raise BadInput(f"`ps` would show your password in {{{name}}}. Pass it in `env`.")
        try:
            return as_argument(value, self.variables)
        except Unavailable as error:
            raise BadInput(f"The command has {{{name}}}. {error}") from None


def _copies(name: str) -> set[str]:
    """A rendered file is known by its name, and by its path if that stays within the folder."""
    path = PurePath(name)
    return {path.name} if path.is_absolute() or ".." in path.parts else {path.name, str(path)}
