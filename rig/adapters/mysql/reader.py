"""What an outsider sees in MySQL."""

from pymysql import ProgrammingError
from pymysql.constants import ER

from rig.connector import Record
from rig.servers.recipes.mysql import connect


def read_table(url: str, table: str) -> list[Record]:
    """Return every committed row. A table that no sink has created yet has none."""
    with connect(url) as connection, connection.cursor() as cursor:
        try:
            cursor.execute(f"SELECT `key`, value FROM `{table.replace('`', '``')}`")
        except ProgrammingError as error:
            if error.args[0] != ER.NO_SUCH_TABLE:
                raise
            return []
        return [Record(key.decode(), value) for key, value in cursor.fetchall()]


def read_upserts(url: str, table: str) -> list[Record]:
    """Return the rows of the keys that have not been deleted."""
    return [record for record in read_table(url, table) if record.value is not None]
