"""The rows in a file that a pipeline has written: JSON Lines, CSV or Parquet, compressed or not."""

import csv
import importlib
from collections.abc import Sequence
from io import BytesIO, StringIO
from pathlib import PurePosixPath
from typing import Any

from rig.adapters._output import Shape
from rig.oracle import BadInput, Row
from rig.oracle.files import decompressed, partition_columns

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


class Damaged(ValueError):
    """The file is not whole."""


def library(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise BadInput(f"To read this output, install stream-rig's `{extra}` extra.") from None


def uncompressed(content: bytes, label: str) -> bytes:
    return b"".join(decompressed(BytesIO(content), label))


def rows_in_file(name: str, content: bytes, shape: Shape, growing: bool) -> Sequence[Row]:
    """If the file may be `growing`, a last line without its end is left for later."""
    if shape.decode:
        return shape.decode(content)
    try:
        content = uncompressed(content, name)
    except BadInput as error:
        raise Damaged(str(error)) from error
    path = PurePosixPath(name)
    # Spark and its kin leave a column out of the file if its folder spells it.
    spelt = partition_columns(path).items()
    of_folder = {
        n: value and shape.typed(n, value.encode()) for n, value in spelt if n in shape.columns
    }
    if content.startswith(b"PAR1"):
        return [of_folder | row for row in _parquet(name, content)]
    suffix = next((s for s in path.suffixes if s.lower() in _SEPARATORS), None)
    if growing and (suffix or not content.endswith(b"}")):
        content = content.rpartition(b"\n")[0]
    if suffix:
        return [of_folder | row for row in _csv(content, _SEPARATORS[suffix.lower()], shape)]
    return list(filter(bytes.strip, content.splitlines()))


def _parquet(name: str, content: bytes) -> list[dict[str, Any]]:
    parquet, arrow = library("pyarrow.parquet", "parquet"), library("pyarrow", "parquet")
    try:
        return list(parquet.ParquetFile(BytesIO(content)).read().to_pylist())
    except (arrow.ArrowException, OSError) as error:
        raise Damaged(f"Cannot read {name}: {error}") from error


def _csv(content: bytes, separator: str, shape: Shape) -> list[dict[str, Any]]:
    text = StringIO(content.decode("utf-8-sig", "backslashreplace"), newline="")
    rows = csv.DictReader(text, delimiter=separator, restkey="(further cells)")
    return [
        {n: shape.typed(n, str(cell).encode()) for n, cell in row.items() if cell} for row in rows
    ]
