"""Reads rig.toml. Each of its tables is a pipeline, and becomes a Spec."""

import os
import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import msgspec

from rig.oracle import BadInput
from rig.qualify.spec.ends import InputSpec, OutputSpec
from rig.qualify.spec.names import nearest
from rig.qualify.spec.placeholders import as_words
from rig.qualify.spec.spec import Origin, Spec, names_in, seconds
from rig.servers.pool import WAYS
from rig.servers.recipe import store_names

FILE_NAME = "rig.toml"
_Texts = str | list[str]
_Scalars = dict[str, str | bool | int | float]
_OPTIONS = {option.name.rstrip("_"): option for option in fields(Spec) if option.metadata}
_END_KEYS: dict[str, Any] = {"key": _Texts, "table": str, "codec": str}
_INPUT_KEYS = _END_KEYS | {"run": _Texts, "file": str, "partition_by": str}
_OUTPUT_KEYS = _END_KEYS | {
    "query": str,
    "ignore": _Texts,
    "columns": list[str] | dict[str, str],
    "claim": str,
    "keyed": bool,
    "ordered": bool | str,
    "catalog": dict[str, str],
}
RESULT_KEYS = ("json", "junit", "html")
"""They name copies of the result, which are the business of the command and not of a Spec."""


class Pipelines:
    """Raises BadInput for any mistake in the file, whichever pipeline it is in."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            tables = tomllib.loads(path.read_text("utf-8-sig"))
        except OSError as error:
            raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
        except UnicodeError:
            raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            raise BadInput(f"{path} is not TOML: {error}.") from None
        self._options: dict[str, dict[str, Any]] = {}
        for name, table in tables.items():
            if not isinstance(table, dict):
                raise BadInput(f"{path}: `{name}` must be under a pipeline's name, as [orders].")
            if not re.fullmatch(r"\w[\w.-]*", name):
                raise BadInput(f"{path}: name [{name}] with letters, digits, `_` and `-`.")
            try:
                self._options[name] = _pipeline(table, name)
            except BadInput as error:
                raise BadInput(f"{path}: {error}") from None
        if not tables:
            raise BadInput(f"{path} describes no pipeline.")

    @property
    def names(self) -> list[str]:
        return list(self._options)

    def result_file(self, name: str, key: str) -> Path | None:
        given = self._options[name].get(key)
        return self.path.parent / given if given else None

    def spec(self, name: str, **overrides: Any) -> Spec:
        if name not in self._options:
            meant = nearest(name, self._options)
            raise BadInput(f"{self.path} has no pipeline {name!r}; the nearest is {meant!r}.")
        options = {k: value for k, value in self._options[name].items() if k not in RESULT_KEYS}
        if folder := options.get("folder"):
            options["folder"] = self.path.parent / folder
        for mapping in {"env", "stores"} & options.keys() & overrides.keys():
            overrides[mapping] = options[mapping] | overrides[mapping]
        try:
            return Spec(**options | overrides, origin=Origin(self.path, name, frozenset(overrides)))
        except BadInput as error:
            raise BadInput(f"{self.path}: [{name}]: {error}") from None


def spec_of(
    command: str | Sequence[Any], file: str | os.PathLike[str] | None, options: Mapping[str, Any]
) -> Spec:
    """`command` is a list of words, or the name of a pipeline in `file` or in rig.toml."""
    options = {"from_" if name == "from" else name: value for name, value in options.items()}
    if isinstance(command, str) and "to" not in options:
        return Pipelines(Path(file or FILE_NAME)).spec(command, **options)
    return Spec(command=command, **options)


def _pipeline(table: Mapping[str, Any], name: str) -> dict[str, Any]:
    others = ("command", "commands", "output", "no_narrow", "folder", *RESULT_KEYS)
    _refuse_unknown(table, [*_OPTIONS, *others], name)
    if ("command" in table) == ("commands" in table):
        raise BadInput(f"[{name}] needs either `command` or `commands`.")
    if "output" not in table and "to" not in table:
        raise BadInput(f"[{name}] needs a table [[{name}.output]], or `to`.")
    options: dict[str, Any] = {}
    resources = [*store_names(), *_option(_OPTIONS["stores"], table.get("stores", {}), name)]
    for key, value in table.items():
        where = f"{name}.{key}"
        if key == "command":
            options[key] = _command(value, where)
        elif key == "commands":
            options[key] = _commands(value, where)
        elif key == "output" or (key == "input" and not isinstance(value, str)):
            tables = _typed(
                [value] if isinstance(value, dict) else value, list[dict[str, Any]], where
            )
            read = _input if key == "input" else _output
            options[f"{key}s"] = [read(one, resources, where) for one in tables]
        elif key == "no_narrow":
            options["narrow"] = not _typed(value, bool, where)
        elif key in _OPTIONS:
            options[_OPTIONS[key].name] = _option(_OPTIONS[key], value, where)
        else:
            options[key] = _typed(value, str, where)
    return options


def _option(option: Field[Any], value: object, where: str) -> Any:
    form = option.metadata["form"]
    if form == "TIME":
        time = _typed(value, str | float, where)
        try:
            return seconds(time) if isinstance(time, str) else time
        except BadInput as error:
            raise BadInput(f"`{where}`: {error}.") from None
    if form == "COMMAND":
        return _command(value, where)
    if form == "NAME=VALUE":
        if option.name == "stores" and isinstance(value, list):
            return {store: store for store in _typed(value, list[str], where)}
        found = _typed(value, _Scalars, where).items()
        return {k: v if isinstance(v, str) else msgspec.json.encode(v).decode() for k, v in found}
    if form.endswith(",..."):
        return names_in(_typed(value, _Texts, where))
    if form == "WAY" and value not in WAYS:
        raise BadInput(f"`{where}` must be one of {', '.join(WAYS)}.")
    kinds = {"": bool, "N": float if option.type is float else int}
    return _typed(value, kinds.get(form, _Texts if option.default == () else str), where)


def _command(value: object, where: str) -> list[str]:
    command = _typed(value, _Texts, where)
    if not (words := as_words(command) if isinstance(command, str) else command):
        raise BadInput(f"`{where}` is empty.")
    return list(words)


def _commands(value: object, where: str) -> dict[str, list[str]]:
    commands = _typed(value, dict[str, Any], where)
    for name in commands:
        if not re.fullmatch(r"(?!pending$)[A-Za-z][\w-]*", name):
            raise BadInput(f"`{where}` cannot have a command that is called {name!r}.")
    return {name: _command(command, f"{where}.{name}") for name, command in commands.items()}


def _input(table: Mapping[str, Any], resources: Collection[str], where: str) -> InputSpec:
    found = _end(table, _INPUT_KEYS, resources, where)
    if ("run" in found) == ("resource" in found):
        raise BadInput(f'[[{where}]] needs either a store, as in kafka = "orders", or `run`.')
    if "run" in found:
        found["run"] = _command(found["run"], f"{where}.run")
    return InputSpec(**found)


def _output(table: Mapping[str, Any], resources: Collection[str], where: str) -> OutputSpec:
    if queries := [name for name in resources if isinstance(table.get(name), dict)]:
        _refuse_unknown(table[queries[0]], ["query"], f"{where}.{queries[0]}")
        table = {**table, **table[queries[0]], queries[0]: True}
    found = _end(table, _OUTPUT_KEYS, resources, where)
    if "resource" not in found and "query" not in found:
        raise BadInput(f'[[{where}]] needs a store, as in postgres = "orders".')
    if isinstance(paths := found.get("columns"), list):
        found["columns"] = {path.rpartition(".")[2]: path for path in paths}
        if len(found["columns"]) < len({*paths}):
            raise BadInput(f'`{where}.columns` has a name twice. Write {{ name = "a.path" }}.')
    if query := found.get("query"):
        found["query"] = query.strip().removesuffix(";")
    return OutputSpec(**found)


def _end(
    table: Mapping[str, Any], kinds: Mapping[str, Any], resources: Collection[str], where: str
) -> dict[str, Any]:
    _refuse_unknown(table, [*kinds, *resources], where)
    found = {key: _typed(table[key], kinds[key], f"{where}.{key}") for key in table if key in kinds}
    for key in ("key", "ignore"):
        if isinstance(found.get(key), str):
            found[key] = [found[key]]
    stores = [key for key in table if key not in kinds]
    if len(stores) > 1:
        raise BadInput(f"[[{where}]] has both `{stores[0]}` and `{stores[1]}`. Give each a table.")
    for store in stores:
        name = None if table[store] is True else _typed(table[store], str, f"{where}.{store}")
        found |= {"resource": store, "name": name or None}
    return found


def _refuse_unknown(table: Mapping[str, Any], known: Collection[str], where: str) -> None:
    for key in table:
        if key not in known:
            meant = nearest(key.lower().replace("-", "_"), known)
            # In TOML, a key that follows [[a.output]] belongs to that table.
            is_misplaced = key in (*_OPTIONS, "command", "commands") and "." in where
            advice = (
                "move it above the first [[table]]" if is_misplaced else f"the nearest is `{meant}`"
            )
            raise BadInput(f"[{where}] has no key `{key}`; {advice}.")


def _typed(value: object, kind: Any, where: str) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise BadInput(f"`{where}`: {str(error).replace('`object`', '`table`')}.") from None
