"""A pipeline's input in MySQL: a table, which it may poll, empty or follow through the binlog."""

from typing import Any

from rig.adapters._output import backticked
from rig.adapters._table_input import TableInput
from rig.adapters.mysql.output import create_table
from rig.servers.recipes.mysql import connect


class Input(TableInput):
    read_through = ("binlog",)

    def quoted(self, name: str) -> str:
        return backticked(name)

    def create(self) -> None:
        create_table(self.namespace.direct_url, self.name, self.feeding.shape)

    def open_connection(self) -> Any:
        return connect(self.namespace.direct_url, autocommit=False)
