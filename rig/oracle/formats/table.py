"""What the comparison needs of a format."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from pathlib import Path

from rig.oracle.database import Database, literal
from rig.oracle.equality import column_names


class Table(ABC):
    """One or more files of the same layout. Expressions name a column by its place in `names`."""

    typed = True
    """Whether the format tells a number from a string."""
    names: list[str]

    def __init__(self, database: Database, path: Path, label: str) -> None:
        self.database = database
        self.sql_name = path.name
        self.files = {path: label}
        """What the user calls each file."""
        self.partition: dict[str, str | None] = {}

    @property
    @abstractmethod
    def layout(self) -> Hashable:
        """Files that agree in this are read in one scan."""

    @abstractmethod
    def source(self) -> str:
        """The FROM clause. It has a column `broken`, true for a row that cannot be parsed."""

    @abstractmethod
    def as_text(self, index: int) -> str: ...

    @abstractmethod
    def as_json(self, index: int) -> str:
        """The value in canonical JSON."""

    def as_message(self, index: int) -> str:
        """The value in JSON, as it is stored."""
        return self.as_json(index)

    def key_source(self, key: Sequence[str]) -> str | None:
        """A FROM clause with only these columns, if that is quicker than picking from `source`."""
        return None

    def source_where(self, key: Sequence[str], condition: str) -> str | None:
        """The rows whose key meets a condition, if that is quicker than picking from `source`."""
        return None

    def name_columns(self, exact: frozenset[str]) -> None:
        """Make `columns`: the place of each column, by the name under which it is compared."""
        compared = column_names(tuple(self.names), exact)
        self.columns = {name: index for index, name in enumerate(compared)}

    def column(self, name: str) -> int | None:
        return self.columns.get(name)

    def kind(self, index: int) -> str | None:
        """The SQL type of a column, where the format has one."""
        return None

    def is_native(self, index: int) -> bool:
        """Whether SQL's own equality is right for column `c<index>`."""
        return False

    def unparseable(self, flagged: int) -> tuple[int, list[str]]:
        """Count the broken rows that a scan leaves out, and show some of all the broken rows."""
        return 0, []

    def _paths(self) -> str:
        return f"[{', '.join(literal(str(path)) for path in self.files)}]"
