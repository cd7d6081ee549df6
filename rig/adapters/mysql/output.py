"""A pipeline's output in MySQL: a table."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from pymysql import ProgrammingError
from pymysql.constants import ER
from pymysql.cursors import DictCursor

from rig.adapters._output import READ_SECONDS, BaseOutput
from rig.oracle import Row
from rig.servers.recipes.mysql import connect

_TYPES = {
    int: "BIGINT",
    float: "DOUBLE",
    Decimal: "DECIMAL(65, 30)",
    bool: "BOOLEAN",
    str: "LONGTEXT",
}


class Output(BaseOutput):
    has_table = True

    def create(self) -> None:
        # A key column needs a length.
        types = _TYPES | {str: "VARCHAR(255)"} if self.shape.keyed else _TYPES
        columns = self.shape.ddl(types, lambda name: f"`{name.replace('`', '``')}`")
        self._query(f"CREATE TABLE output ({columns}) COLLATE utf8mb4_bin")

    def read(self) -> Sequence[Row]:
        try:
            rows = self._query("SELECT * FROM output")
        except ProgrammingError as error:
            if error.args[0] != ER.NO_SUCH_TABLE:
                raise
            return []
        return self.shape.with_booleans(rows)

    def _query(self, statement: str) -> list[dict[str, Any]]:
        url = self.namespace.direct_url
        with connect(url, read_timeout=READ_SECONDS) as connection:
            cursor = connection.cursor(DictCursor)
            cursor.execute(statement)
            return list(cursor.fetchall())
