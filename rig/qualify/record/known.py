"""The name of a finding, by which a user can accept it: `KIND [in OUTPUT] [after PLACE]`."""

import re
from typing import NamedTuple, Self

from rig.oracle import DEFECTS, BadInput
from rig.qualify.record.history import FaultRecord

KINDS = (*DEFECTS, "vanished", "disordered", "stall")
_NAME = re.compile(r"(?:(sometimes) )?(\w+)(?: in (.+?))?(?: after (\S+))?")


class Known(NamedTuple):
    kind: str
    output: str = ""
    after: str = ""
    """The last lasting effect before the fault, or the fault itself, or its family."""
    is_rare: bool = False
    """Whether it is written after `sometimes`, so that a run need not show it."""

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _NAME.fullmatch(" ".join(text.split()))
        if not found or found[2] not in KINDS:
            raise BadInput(
                f"{text!r} is not the name of a finding. Write KIND [in OUTPUT] [after PLACE], "
                f"where the kind is one of {', '.join(KINDS)}."
            )
        sometimes, kind, output, after = found.groups("")
        return cls(kind, output, after, bool(sometimes))

    @classmethod
    def of(cls, kind: str, output: str, fault: FaultRecord | None) -> Self:
        return cls(kind, output, fault.previous or fault.name if fault else "")

    def covers(self, kind: str, output: str, faults: list[FaultRecord]) -> bool:
        """`faults` are those that may be the cause."""
        places = {place for f in faults for place in (f.previous, f.name, f.kind, f.site)}
        return kind == self.kind and self.output in ("", output) and self.after in {"", *places}

    def __str__(self) -> str:
        output, after = self.output and f" in {self.output}", self.after and f" after {self.after}"
        return f"{'sometimes ' * self.is_rare}{self.kind}{output}{after}"
