"""A pipeline's output in Postgres: a table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import msgspec
import psycopg

from rig.adapters._output import READ_SECONDS, BaseOutput, Shape, double_quoted, qualified
from rig.oracle import Row
from rig.oracle.rows import raw_fields
from rig.servers import Namespace
from rig.servers.recipes.postgres import connect

_TYPES = {
    int: "bigint",
    float: "double precision",
    Decimal: "numeric",
    bool: "boolean",
    str: "text",
}
_ROWS_AT_ONCE = 2000 if psycopg.capabilities.has_stream_chunked() else 1
# A partition's rows are read with its parent's.
_TABLES = """SELECT nspname, relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema)'"""


def create_table(connection: psycopg.Connection[Any], name: str, shape: Shape) -> None:
    """A table that the user's setup has made stays as it is."""
    schema, dot, _ = name.partition(".")
    if dot:
        connection.execute(f"CREATE SCHEMA IF NOT EXISTS {double_quoted(schema)}")
    columns = shape.ddl(_TYPES, double_quoted)
    connection.execute(f"CREATE TABLE IF NOT EXISTS {qualified(name)} ({columns})")


class Output(BaseOutput):
    has_table = takes_query = can_prepare = True
    _connection: psycopg.Connection[Any] | None = None

    @classmethod
    def places(cls, namespace: Namespace) -> Iterable[str]:
        with connect(namespace.direct_url) as connection:
            tables = connection.execute(_TABLES).fetchall()
        return [f"{schema}.{table}".removeprefix("public.") for schema, table in tables]

    def create(self) -> None:
        create_table(self._connected(), self.name, self.shape)

    def read(self) -> Sequence[Row]:
        return list(self.stream(None))

    def stream(self, timeout: float | None) -> Iterator[Row]:
        floats = [name for name, kind in self.shape.columns.items() if kind is float]
        # As JSON, the result keeps its one column through ALTER TABLE, and numbers their digits.
        source = f"({self.shape.query}\n)" if self.shape.query else qualified(self.name)
        query = f"SELECT row_to_json(found.*)::text FROM {source} AS found"
        self.is_missing = False
        try:
            for (row,) in self._connected().cursor().stream(query, size=_ROWS_AT_ONCE):
                yield _with_floats(row.encode(), floats) if floats else row.encode()
        except psycopg.errors.UndefinedTable:
            self.is_missing = True

    def prepare_a_row(self) -> Callable[[], bool]:
        gid = f"{self.namespace.name}-neighbour"
        self._connected().execute(
            f"BEGIN; INSERT INTO {qualified(self.name)} DEFAULT VALUES; PREPARE TRANSACTION '{gid}'"
        )

        def commit() -> bool:
            try:
                self._connected().execute(f"COMMIT PREPARED '{gid}'")
            except psycopg.errors.UndefinedObject:
                return False
            return True

        return commit

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _connected(self) -> psycopg.Connection[Any]:
        if not self._connection or self._connection.closed:
            self._connection = connect(self.namespace.direct_url)
            self._connection.execute(f"SET lock_timeout = '{READ_SECONDS}s'")
            self._connection.execute("SET extra_float_digits = 3")  # Below 1, it rounds floats.
        return self._connection


def _with_floats(line: bytes, names: Sequence[str]) -> Row:
    """The server spells the float 1.0 as 1. A value that no float holds stays as it is."""
    row = raw_fields(line)
    for name in names:
        digits = bytes(row.get(name, b"null")).decode()
        if digits[-1].isdigit() and Decimal(spelt := repr(float(digits))) == Decimal(digits):
            row[name] = msgspec.Raw(spelt)
    return row
