"""The two ends of a pipeline, as the tables in rig.toml describe them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class _End:
    resource: str = ""
    name: str | None = None
    """The user's own name for the topic, table or path. Without one, the rig chooses it."""
    key: Sequence[str] = ()
    table: str | None = None
    codec: str | None = None

    def __str__(self) -> str:
        return self.name or self.resource


@dataclass(frozen=True, kw_only=True)
class InputSpec(_End):
    run: Sequence[str] = ()
    """In place of a resource, a command that gets rows on its standard input."""
    file: str | None = None
    partition_by: str | None = None
    is_strict: bool = False
    """Whether a line of the file that does not parse is a mistake, and not a poison message."""


@dataclass(frozen=True, kw_only=True)
class OutputSpec(_End):
    query: str | None = None
    ignore: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    """If there are any, only these are compared. Each has the path to its value, as `after.id`."""
    claim: str = ""
    keyed: bool = False
    ordered: bool | str = False
    """If it is text, the column whose rows are each in order."""
    catalog: Mapping[str, str] | None = None

    @property
    def tables(self) -> set[str]:
        """The words of its query, among which are the tables that it reads."""
        words = re.findall(r"\w+(?:\.\w+)?", re.sub('["`]', "", self.query or ""))
        return {*words, *map(str.lower, words)}

    def __str__(self) -> str:
        return self.name or (" ".join(self.query.split()) if self.query else self.resource)
