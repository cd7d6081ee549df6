"""A pipeline's output in MySQL: a table."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import starmap
from typing import Any

import msgspec
from pymysql import ProgrammingError
from pymysql.constants import ER, FIELD_TYPE
from pymysql.cursors import DictCursor

from rig.adapters._output import READ_SECONDS, BaseOutput
from rig.oracle import Row
from rig.oracle.equality import by_value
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
        columns = self.shape.ddl(types, _quoted)
        with self._connect() as connection:
            connection.cursor().execute(f"CREATE TABLE output ({columns}) COLLATE utf8mb4_bin")

    def read(self) -> Sequence[Row]:
        with self._connect() as connection:
            cursor = connection.cursor(DictCursor)
            try:
                cursor.execute("SELECT * FROM output")
            except ProgrammingError as error:
                if error.args[0] != ER.NO_SUCH_TABLE:
                    raise
                return []
            kinds = {column[0]: column[1] for column in cursor.description}
            if FIELD_TYPE.FLOAT in kinds.values():
                cursor.execute(
                    f"SELECT {', '.join(starmap(_unrounded, kinds.items()))} FROM output"
                )
            rows = list(cursor.fetchall())
        for name, kind in kinds.items():
            if respell := self._respelling(kind):
                for row in rows:
                    row[name] = None if row[name] is None else respell(row[name])
        return self.shape.with_booleans(rows)

    def _respelling(self, kind: int) -> Callable[[Any], object] | None:
        if kind == FIELD_TYPE.JSON:
            return msgspec.Raw
        # The rig's own decimal column pads each value to thirty places.
        return _unpadded if kind == FIELD_TYPE.NEWDECIMAL and not self.shape.definition else None

    def _connect(self) -> Any:
        return connect(self.namespace.direct_url, read_timeout=READ_SECONDS)


def _quoted(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


def _unrounded(name: str, kind: int) -> str:
    """The server prints a FLOAT to six digits, so that different ones look the same."""
    column = _quoted(name)
    if kind != FIELD_TYPE.FLOAT:
        return column
    # The short spelling is kept wherever it stands for the same FLOAT.
    short = f"CAST(CAST({column} AS CHAR) AS DOUBLE)"
    return f"IF(CAST({short} AS FLOAT) = {column}, {short}, CAST({column} AS DOUBLE)) AS {column}"


def _unpadded(number: Decimal) -> Decimal:
    return Decimal(by_value(str(number)))
