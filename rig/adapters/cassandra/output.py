"""A pipeline's output in Cassandra: a table.

Every table here has a key. So that it hides no duplicate, the key of an output that is not meant
for upserts is a column `row_id`, which the pipeline fills with `uuid()`.
"""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from rig.adapters._output import READ_SECONDS, BaseOutput, double_quoted
from rig.oracle import Row
from rig.servers import Namespace
from rig.servers.recipes.cassandra import connect

_TYPES = {int: "bigint", float: "double", Decimal: "decimal", bool: "boolean", str: "text"}


class Output(BaseOutput):
    has_table = takes_query = True
    _session: Any = None

    @classmethod
    def places(cls, namespace: Namespace) -> Iterable[str]:
        session = connect(namespace.direct_url)
        with session.cluster:
            query = "SELECT table_name FROM system_schema.tables WHERE keyspace_name = %s"
            return [name for (name,) in session.execute(query, [session.keyspace])]

    @property
    def _is_numbered(self) -> bool:
        return not self.shape.keyed and self.shape.has_rigs_columns

    def create(self) -> None:
        columns = self.shape.ddl(_TYPES, double_quoted)
        if self._is_numbered:
            columns += ", row_id uuid PRIMARY KEY"
        table = double_quoted(self.name)
        self._connected().execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")

    def read(self) -> Sequence[Row]:
        selected = ", ".join(map(double_quoted, self.shape.columns)) if self._is_numbered else "*"
        query = self.shape.query or f"SELECT {selected} FROM {double_quoted(self.name)}"
        try:
            rows = self._connected().execute(query, timeout=READ_SECONDS)
            return [dict(zip(rows.column_names, row, strict=True)) for row in rows]
        except Exception:
            self.close()  # The driver would wait ever longer between its own attempts.
            raise

    def close(self) -> None:
        if self._session:
            self._session.cluster.shutdown()
        self._session = None

    def _connected(self) -> Any:
        self._session = self._session or connect(self.namespace.direct_url)
        return self._session
