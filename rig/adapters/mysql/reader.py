"""What an outsider sees in MySQL."""

from collections.abc import Iterator

from pymysql import ProgrammingError
from pymysql.constants import ER
from pymysql.cursors import SSCursor

from rig.connector import Record
from rig.servers.recipes.mysql import connect


def stream_table(url: str, table: str) -> Iterator[Record]:
    """Yield every committed row. A table that no sink has created yet has none."""
    with connect(url) as connection, connection.cursor(SSCursor) as cursor:
        try:
            cursor.execute(f"SELECT `key`, value FROM `{table.replace('`', '``')}`")
        except ProgrammingError as error:
            if error.args[0] != ER.NO_SUCH_TABLE:
                raise
            return
        for key, value in cursor:
            yield Record(key.decode(), value)


def read_table(url: str, table: str) -> list[Record]:
    return list(stream_table(url, table))


def read_upserts(url: str, table: str) -> list[Record]:
    """Return the rows of the keys that have not been deleted."""
    return [record for record in read_table(url, table) if record.value is not None]
