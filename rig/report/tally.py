"""The sums and small formats that more than one view shows."""

import re
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rig.oracle import DEFECTS
from rig.qualify.record.history import FaultRecord
from rig.qualify.record.result import Outcome, Result


def counts(fault: FaultRecord) -> bool:
    """Whether a fault is evidence: it is proven to have fired, with data at risk."""
    return fault.fired and fault.at_risk


@dataclass(frozen=True)
class Tally:
    faults: list[FaultRecord]

    @property
    def proven(self) -> int:
        return sum(map(counts, self.faults))

    @property
    def whole(self) -> bool:
        return self.proven == len(self.faults)

    @property
    def recoveries(self) -> list[float]:
        return [fault.recovery for fault in self.faults if fault.recovery is not None]

    @property
    def median(self) -> float:
        return statistics.median(self.recoveries)

    @property
    def slowest(self) -> float:
        return max(self.recoveries, default=0.0)

    def __str__(self) -> str:
        return f"{self.proven} of {len(self.faults)}"


def tally_by[K](faults: Iterable[FaultRecord], key: Callable[[FaultRecord], K]) -> dict[K, Tally]:
    groups: dict[K, Tally] = {}
    for fault in faults:
        groups.setdefault(key(fault), Tally([])).faults.append(fault)
    return groups


CUT_SHORT = "The trial did not run to its end, so a row that is absent may be late and not lost."


@dataclass(frozen=True)
class Defect:
    name: str
    meaning: str
    count: int
    forbidden: bool
    unknown: bool


def defects(result: Result) -> list[Defect]:
    """Every class of defect in the trial that is shown, found or not."""
    meanings = {**DEFECTS, "vanished": "visible to a reader, and later gone"}
    found = {**(result.comparison.defects if result.comparison else result.defects)}
    found["vanished"] = sum(rows.count for rows in result.vanished)
    return [
        Defect(
            name,
            text,
            found[name],
            name in result.forbidden,
            name == "missing" and not result.complete,
        )
        for name, text in meanings.items()
    ]


def observed(result: Result | Outcome) -> str:
    return "no guarantee" if result.observed == "none" else result.observed or "nothing conclusive"


def uncoloured(log: str) -> str:
    """Colours and tabs are common in a log, and would be spelt out like any other control code."""
    return re.sub(r"\x1b\[[0-9;]*m", "", log).expandtabs(4)


def span(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.{2 if seconds < 1 else 1}f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
