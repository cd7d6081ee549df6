"""What a qualification is asked to do."""

import math
import os
import secrets
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, fields

from rig.oracle import BadInput, Workload
from rig.qualify.judge import CLAIMS
from rig.qualify.plan import FAMILIES, Step

USUAL_BUDGET = 60
_NOT_REPLAYED = ("command", "budget", "only", "skip", "wipe_state", "narrow", "folder")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The fields are the options of `rig qualify`. Raises BadInput if they make no sense."""

    command: Sequence[str]
    workload: str | Workload | None = None
    input: str | os.PathLike[str] | None = None
    key: Sequence[str] = ()
    partition_by: str | None = None
    to: str
    claim: str = "exactly-once"
    ignore: Sequence[str] = ()
    table: str | None = None
    keyed: bool = False
    instances: int = 1
    budget: float | None = None
    deadline: float = 90
    settle: float = 5
    rate: float = 100
    seed: int = field(default_factory=lambda: secrets.randbelow(1_000_000))
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    wipe_state: bool = False
    replay: Sequence[str] | None = None
    narrow: bool = True
    folder: str | os.PathLike[str] | None = None
    servers: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.command, str) or not self.command:
            raise BadInput("Give the pipeline's command as separate words, after `--`.")
        object.__setattr__(self, "command", [str(word) for word in self.command])
        object.__setattr__(self, "claim", str(self.claim))
        for name in ("key", "ignore", "only", "skip", "replay"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, [value])
        self._check_input()
        self._check_numbers()
        if self.claim not in CLAIMS:
            raise BadInput(f"No claim is called {self.claim!r}; choose from {', '.join(CLAIMS)}.")
        for family in (*self.only, *self.skip):
            if family not in FAMILIES:
                raise BadInput(f"No fault is called {family!r}; choose from {', '.join(FAMILIES)}.")
        for name in self.replay or ():
            Step.parse(name, {"kafka", self.to})

    @property
    def seconds(self) -> float:
        """For how long faults are started, other than the essential ones."""
        return USUAL_BUDGET if self.budget is None else self.budget

    def _check_input(self) -> None:
        if (self.workload is None) == (self.input is None):
            raise BadInput("Give either --workload, or --input with --key.")
        if self.input is not None and not self.key:
            raise BadInput("--input needs --key COLUMN, which identifies a row of the output.")
        if self.input is None and (self.key or self.partition_by):
            raise BadInput("--key and --partition-by go with --input. A workload has its own.")

    def _check_numbers(self) -> None:
        for name in ("instances", "deadline", "settle", "rate"):
            if not 0 < getattr(self, name) < math.inf:
                raise BadInput(f"--{name} must be above 0, not {getattr(self, name)}.")
        for name in ("budget", "seed"):
            if not 0 <= (getattr(self, name) or 0) < 2**63:
                raise BadInput(f"--{name} cannot be {getattr(self, name)}.")

    def replay_command(self, faults: Sequence[str]) -> str:
        """The command line that runs just these faults."""
        words = ["rig", "qualify"]
        for option in fields(self):
            value, flag = getattr(self, option.name), f"--{option.name.replace('_', '-')}"
            if option.name == "replay":
                words += [flag, ",".join(faults) or "none"]
            elif option.name in _NOT_REPLAYED or (value == option.default and flag != "--claim"):
                continue
            elif isinstance(value, Workload):
                words += [flag, f"{type(value).__module__}:{type(value).__qualname__}"]
            elif isinstance(value, list | tuple):
                words += [word for item in value for word in (flag, item)]
            else:
                words += [flag] if value is True else [flag, str(value)]
        return shlex.join([*words, "--", *self.command])
