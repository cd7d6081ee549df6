"""Parquet."""

import json
from collections.abc import Hashable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from duckdb.sqltypes import DuckDBPyType

from rig.oracle.database import Database, literal
from rig.oracle.equality import parse
from rig.oracle.formats.json_lines import cell
from rig.oracle.formats.table import Table
from rig.oracle.rows import BadInput

_WIDEST_DECIMAL = 38  # DuckDB reads a wider one as a double.
_NESTED = ("struct", "map", "list", "array")


class Parquet(Table):
    def __init__(self, database: Database, path: Path, label: str) -> None:
        super().__init__(database, path, label)
        self.names, self._types = database.describe(self._scan())
        self._wide: set[int] = set()
        self._respelt: set[int] = set()
        widest = f"SELECT max(precision) FROM parquet_schema({self._paths()})"
        if (database.query(widest)[0][0] or 0) > _WIDEST_DECIMAL:
            self._wide = _store_wide_decimals_as_text(path, label)

    @property
    def layout(self) -> Hashable:
        # DuckDB would cast the columns of later files to the types of the first.
        return tuple(self.names), tuple(map(str, self._types)), frozenset(self._wide)

    def source(self) -> str:
        aliases = ", ".join(f"c{index}" for index in range(len(self.names)))
        rows = f"{self._scan()} AS file({aliases})"
        joins = "".join(self._join_canonical(index, rows) for index in sorted(self._respelt))
        return f"(SELECT *, false AS broken FROM {rows}{joins})"

    def kind(self, index: int) -> str | None:
        return None if index in self._wide else str(self._types[index])

    def is_native(self, index: int) -> bool:
        return index not in self._wide and not _has_free_fields(self._types[index])

    def as_text(self, index: int) -> str:
        if self._needs_respelling(index):
            value = self.as_json(index)
            return f"if({value} < '-', json_extract_string({value}, '$'), {value})"
        return self.as_json(index) if _is_number(self._types[index]) else f"c{index}::VARCHAR"

    def as_json(self, index: int) -> str:
        if self._needs_respelling(index):
            self._respelt.add(index)
            return f"canonical{index}"
        return exact_json(f"c{index}", self._types[index])

    def as_message(self, index: int) -> str:
        return exact_json(f"c{index}", self._types[index], finite=True)

    def _scan(self) -> str:
        return f"read_parquet({self._paths()}, hive_partitioning = false)"

    def _needs_respelling(self, index: int) -> bool:
        return self._types[index].id in _NESTED or not self.is_native(index)

    def _join_canonical(self, index: int, rows: str) -> str:
        """Python spells each distinct value, so that this format has no equality of its own."""
        stored = exact_json(f"c{index}", self._types[index])
        values = self.database.stream(f"SELECT DISTINCT {stored} FROM {rows}")
        pairs = ((text, _respelt(text)) for (text,) in values if text is not None)
        spellings = self.database.spool(f"{self.sql_name}_{index}", pairs)
        return f"""
            LEFT JOIN (
                SELECT cells[1] AS stored{index}, cells[2] AS canonical{index} FROM {spellings}
            ) ON stored{index} = {stored}"""


def _respelt(text: str) -> str | None:
    row = parse(b'{"value":%s}' % text.encode())
    return cell(row["value"] if row else text)


def exact_json(value: str, kind: DuckDBPyType, finite: bool = False) -> str:
    """SQL for a value as JSON with all its digits, which DuckDB's `to_json` does not keep.

    With `finite`, NaN and the infinities are null, since strict JSON cannot spell them.
    """

    def inner(part: str, part_kind: Any) -> str:
        return f"coalesce({exact_json(part, part_kind, finite)}, 'null')"

    def each(items: str, spelling: str) -> str:
        return f"array_to_string(list_transform({items}, lambda item: {spelling}), ',')"

    if kind.id in ("float", "double"):
        odd = {"nan": "NaN", "-nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
        cases = [f"WHEN '{a}' THEN {'NULL' if finite else literal(b)}" for a, b in odd.items()]
        return f"CASE {value}::VARCHAR {' '.join(cases)} ELSE {value}::VARCHAR END"
    if kind.id == "decimal" and kind.children[0][1] == kind.children[1][1]:
        return f"replace({value}::VARCHAR, '.', '0.')"  # With no whole digits, DuckDB writes .5.
    if _is_number(kind) or str(kind) == "JSON":
        return f"{value}::VARCHAR"
    if kind.id in ("list", "array"):
        return f"'[' || {each(value, inner('item', kind.children[0][1]))} || ']'"
    if kind.id == "map":
        entry = f"to_json(item.key::VARCHAR) || ':' || {inner('item.value', kind.children[1][1])}"
        return f"'{{' || {each(f'map_entries({value})', entry)} || '}}'"
    if kind.id == "struct":
        fields = ", ".join(
            f"{literal(json.dumps(name) + ':')} || "
            + inner(f"struct_extract_at({value}, {place})", field_kind)
            for place, (name, field_kind) in enumerate(kind.children, 1)
        )
        return f"if({value} IS NULL, NULL, '{{' || concat_ws(',', {fields}) || '}}')"
    return f"to_json({value})::VARCHAR"


def _is_number(kind: DuckDBPyType) -> bool:
    return kind.id.endswith(("int", "integer", "float", "double", "decimal"))


def _has_free_fields(kind: Any) -> bool:
    """Whether equal values may differ in the order of their fields, or in fields that are null."""
    if kind.id in ("struct", "list"):
        return any(_has_free_fields(inner) for _, inner in kind.children)
    return kind.id in ("map", "variant") or str(kind) == "JSON"


def _store_wide_decimals_as_text(path: Path, label: str) -> set[int]:
    """Replace our link to a file by such a copy, and return the columns that it changes."""
    if not find_spec("pyarrow"):
        raise BadInput(
            f"{label} has a decimal of over {_WIDEST_DECIMAL} digits, which only pyarrow reads "
            "exactly. Install stream-rig[parquet]."
        )
    import pyarrow as pa
    import pyarrow.parquet as pq

    def narrowed(field: Any) -> Any:
        kind = field.type
        if pa.types.is_decimal(kind) and kind.precision > _WIDEST_DECIMAL:
            return field.with_type(pa.string())
        inner = [kind.field(place) for place in range(kind.num_fields)]
        if (changed := list(map(narrowed, inner))) == inner:
            return field
        if pa.types.is_map(kind):
            return field.with_type(pa.map_(*changed[0].type))
        return field.with_type(
            pa.struct(changed) if pa.types.is_struct(kind) else pa.large_list(*changed)
        )

    copy = path.with_suffix(".text")
    with pq.ParquetFile(path) as file:
        stored = file.schema_arrow
        schema = pa.schema(map(narrowed, stored))
        with pq.ParquetWriter(copy, schema) as writer:
            for batch in file.iter_batches():
                writer.write_batch(batch.cast(schema))
    copy.replace(path)
    return {index for index, field in enumerate(schema) if field != stored.field(index)}
