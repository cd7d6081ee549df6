"""The files that a path stands for, and their content without its compression."""

import glob
import importlib
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import IO, NamedTuple
from urllib.parse import unquote

from rig.oracle.rows import BadInput

_CODECS = {
    rb"\x1f\x8b": "gzip",
    rb"BZh[1-9](1AY&SY|\x17rE8P)": "bz2",
    rb"\xfd7zXZ\x00": "lzma",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "compression.zstd",
}
_CHUNK_BYTES = 2**20

UNFINISHED_SUFFIXES = (".tmp", ".temp", ".part", ".partial", ".inprogress")
"""Writers give these to a file that they will rename when it is whole."""


class Part(NamedTuple):
    path: Path
    partition: dict[str, str | None]
    """The columns that its folders spell out, as in `day=monday/part-0`."""


def is_published(name: str) -> bool:
    """By the convention of Hadoop and its heirs, other names are markers or unfinished work."""
    return not name.startswith(("_", "."))


def find_parts(given: str | os.PathLike[str]) -> list[Part]:
    """A file, the files under a folder, or those that match a pattern, in the order of names."""
    text = os.fspath(given)
    if text and Path(text).exists():
        root, found = Path(text), [Path(text)]
    elif wildcard := re.search(r"[*?\[]", text):
        root = Path(text[: wildcard.start()] + "x").parent
        wants_hidden = not all(map(is_published, Path(text).relative_to(root).parts))
        matches = map(Path, glob.glob(text, recursive=True))  # noqa: PTH207
        found = [
            path
            for path in matches
            if wants_hidden or all(map(is_published, path.relative_to(root).parts))
        ]
        if not found:
            raise BadInput(f"No file matches {text}.")
    else:
        raise BadInput(f"{text} does not exist.")
    files = sorted({file for path in found for file in _files_under(path)}, key=_natural_order)
    return [Part(file, partition_columns(file.relative_to(root))) for file in files]


def _files_under(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif not path.is_dir():
        raise BadInput(f"{path} is not a regular file.")
    elif (path / "_delta_log").exists():
        raise BadInput(f"{path} is a Delta table, whose files include deleted rows. Export it.")
    else:
        for child in path.iterdir():
            if is_published(child.name):
                yield from _files_under(child)


def _natural_order(path: Path) -> tuple[list[str | int], Path]:
    """Puts part-9 before part-10."""
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], path


def partition_columns(relative: PurePath) -> dict[str, str | None]:
    folders = (folder.partition("=") for folder in relative.parent.parts)
    return {
        unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, equals, value in folders
        if name and equals
    }


def codec(file: IO[bytes]) -> str | None:
    """The module that decompresses a file, which is told from its first bytes."""
    start = file.read(10)
    file.seek(0)
    return next((module for magic, module in _CODECS.items() if re.match(magic, start)), None)


def decompressed(file: IO[bytes], label: str) -> Iterator[bytes]:
    """The content of a file in chunks, whether or not it is compressed."""
    if not (name := codec(file)):
        yield from iter(lambda: file.read(_CHUNK_BYTES), b"")
        return
    module = importlib.import_module(name)
    damage = getattr(module, "LZMAError", None) or getattr(module, "ZstdError", zlib.error)
    try:
        with module.open(file) as content:
            yield from iter(lambda: content.read(_CHUNK_BYTES), b"")
    except (EOFError, OSError, damage) as error:
        raise BadInput(f"Cannot decompress {label}: {error}") from error
