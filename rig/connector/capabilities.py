"""What a connector claims. The claim selects its checks."""

from dataclasses import KW_ONLY, dataclass
from enum import IntEnum


class Guarantee(IntEnum):
    """Delivery guarantees, weakest first."""

    NONE = 0
    AT_MOST_ONCE = 1
    AT_LEAST_ONCE = 2
    EFFECTIVELY_ONCE = 3
    EXACTLY_ONCE = 4

    def __str__(self) -> str:
        return self.name.lower().replace("_", "-")


@dataclass(frozen=True, slots=True)
class Capabilities:
    """A connector's claim. One that contradicts itself raises ValueError."""

    name: str
    guarantee: Guarantee
    _: KW_ONLY
    replayable: bool = False
    """A source can be reopened at any position that it has reported."""
    ordered: bool = True
    """A source keeps the order of its whole input, rather than only that of each key."""
    partitioned: bool = False
    """Parallel subtasks of a source share its input, rather than each reading all of it."""
    starts_at_end: bool = False
    """With no position, a source returns only what is added after its `open` has returned."""
    idempotency_key: str | None = None
    """The field on which a sink collapses repeated writes."""
    deletes: bool = False
    """A record whose value is None removes its key."""
    commit_recoverable: bool = True
    """A new process can commit what a dead one prepared."""
    rescalable: bool = True
    """After a change of parallelism, a subtask can commit the handles that it inherits."""
    fenced: bool = False
    """Nothing that an earlier attempt does, however late, can undo a later attempt's work."""
    detects_loss: bool = False
    """It raises if someone else removes what a sink has staged, or what a source has not read."""

    def __post_init__(self) -> None:
        if not isinstance(self.guarantee, Guarantee):
            raise TypeError(f"guarantee must be a rig.Guarantee, not {self.guarantee!r}.")
        if not self.name.strip():
            raise ValueError("Give the connector a name: reports list it by that.")
        if problem := self._contradiction():
            raise ValueError(f"{self.name} claims {self.guarantee}, but {problem}.")

    def _contradiction(self) -> str | None:
        if self.guarantee is Guarantee.EFFECTIVELY_ONCE and not self.idempotency_key:
            return "names no idempotency_key for repeated writes to collapse on"
        if self.deletes and not self.idempotency_key:
            return "sets deletes with no idempotency_key to say which row a delete removes"
        if not self.commit_recoverable and self.guarantee is not Guarantee.EXACTLY_ONCE:
            return "commit_recoverable only describes an exactly-once sink"
        return None
