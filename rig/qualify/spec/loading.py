"""The user's own Python: a workload, or a codec."""

import pkgutil
import runpy
import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from rig.oracle import WORKLOADS, BadInput, Row, Workload

_REMEMBERED_MESSAGES = 100_000


def load(given: str, directory: Path = Path()) -> Any:
    """Take `module:NAME` or `file.py:NAME`."""
    where, _, name = given.rpartition(":")
    sys.path.append(str(directory.absolute()))
    try:
        if where.endswith(".py"):
            return runpy.run_path(str(directory / where))[name]
        return pkgutil.resolve_name(given)
    except Exception as error:
        raise BadInput(f"Cannot load {given}: {error!r}") from error


def _instance(given: str, directory: Path, what: str) -> Any:
    found = load(given, directory)
    try:
        return found() if isinstance(found, type) else found
    except Exception as error:
        raise BadInput(f"Cannot load the {what} {given}: {error!r}") from error


def find_workload(given: str | Workload, directory: Path = Path()) -> Workload:
    """Take a built-in name, `module:Class` or `file.py:Class`."""
    if isinstance(given, Workload):
        return _checked(given)
    if given in WORKLOADS:
        return WORKLOADS[given]
    if ":" not in given:
        choices = ", ".join(WORKLOADS)
        raise BadInput(f"No workload is called {given!r}; choose from {choices}, or FILE.py:CLASS.")
    if not isinstance(workload := _instance(given, directory, "workload"), Workload):
        raise BadInput(f"{given} is not a subclass of rig.oracle.Workload.")
    return _checked(workload)


def _checked(workload: Workload) -> Workload:
    label = type(workload).__name__
    if absent := [name for name in ("name", "columns", "key") if not hasattr(workload, name)]:
        raise BadInput(f"The workload {label} must set `{absent[0]}`.")
    if not {*workload.columns.values()} <= {int, float, bool, str}:
        raise BadInput(f"Each of the columns of {label} must be int, float, bool or str.")
    if isinstance(workload.key, str) or not {*workload.key} <= {*workload.columns}:
        raise BadInput(f"The key of {label} must be a tuple of some of its columns.")
    return workload


class Codec:
    """Wraps an object with `encode(row) -> bytes` and `decode(bytes) -> row or rows`."""

    def __init__(self, given: str, directory: Path, needs: str) -> None:
        self._given, self._codec = given, _instance(given, directory, "codec")
        if not callable(getattr(self._codec, needs, None)):
            raise BadInput(f"The codec {given} has no method `{needs}`.")
        self.decode = lru_cache(_REMEMBERED_MESSAGES)(self._decode)

    def encode(self, line: bytes) -> bytes:
        try:
            message = self._codec.encode(msgspec.json.decode(line))
        except Exception as error:
            raise BadInput(
                f"The codec {self._given} cannot encode {line[:200]!r}: {error!r}"
            ) from None
        if not isinstance(message, bytes):
            raise BadInput(f"`encode` of the codec {self._given} must return bytes.")
        return message

    def _decode(self, message: bytes) -> Sequence[Row]:
        """What it cannot read is the pipeline's fault, and so a foreign row."""
        try:
            found = self._codec.decode(message)
            return [found] if isinstance(found, Mapping) else list(found)
        except Exception as error:
            return [f"{message[:100]!r} cannot be decoded: {error!r}"]
