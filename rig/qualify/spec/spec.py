"""What a qualification is asked to do. Each field is an option of `rig qualify`."""

import math
import os
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rig.connector import Guarantee
from rig.oracle import WORKLOADS, BadInput, Workload
from rig.qualify import catalogue

CLAIMS = [str(claim) for claim in Guarantee if claim >= Guarantee.AT_LEAST_ONCE]
ABORTED_INPUT = "aborted-input"
"""A feature of the input, which `--skip` can turn off like a family of faults."""
PIPELINE, FAULTS, MACHINE = "the pipeline", "the faults", "the machine"
"""The groups of options."""
_LISTS = ("key", "ignore", "only", "skip", "require", "allow", "replay")


def option(default: Any, group: str, form: str, text: str, replayed: bool = True) -> Any:
    """`form` is how the value is written on a command line, or empty for a flag."""
    about = {"group": group, "form": form, "text": text, "replayed": replayed}
    if callable(default):
        return field(default_factory=default, metadata=about)
    return field(default=default, metadata=about)


@dataclass(frozen=True, kw_only=True)
class Spec:
    """Raises BadInput if the options make no sense."""

    command: Sequence[str]
    workload: str | Workload | None = option(
        None, PIPELINE, "NAME", f"{', '.join(WORKLOADS)}, or FILE.py:CLASS"
    )
    input: str | os.PathLike[str] | None = option(
        None, PIPELINE, "FILE", "your own input: CSV, JSON Lines or Parquet"
    )
    key: Sequence[str] = option((), PIPELINE, "COLUMN", "with --input: identifies an output row")
    partition_by: str | None = option(
        None, PIPELINE, "COLUMN", "with --input: the key of each message"
    )
    to: str = option("", PIPELINE, "STORE", "the store that it writes to")
    claim: str = option("exactly-once", PIPELINE, "CLAIM", f"one of {', '.join(CLAIMS)}")
    ignore: Sequence[str] = option((), PIPELINE, "COLUMN", "do not compare this column")
    table: str | None = option(
        None, PIPELINE, "COLUMNS", "the output's definition, as in 'id bigint, note text'"
    )
    keyed: bool = option(False, PIPELINE, "", "it upserts, so give the output a primary key")
    instances: int = option(1, PIPELINE, "N", "how many copies of it run")
    stateless: bool = option(
        False, PIPELINE, "", "it keeps no position, and reads its input from the start each time"
    )
    redelivery: float = option(0, PIPELINE, "TIME", "its own longest timer for trying a row again")
    allow: Sequence[str] = option(
        (), PIPELINE, "FINDING,...", "`stall`: a hang is no failure if a restart cures it"
    )

    budget: float | None = option(
        None, FAULTS, "TIME", "for how long to start faults; by default, until all are done", False
    )
    deadline: float = option(90, FAULTS, "TIME", "how long it may make no progress")
    settle: float = option(5, FAULTS, "TIME", "how long to wait for late output")
    watch: float = option(15, FAULTS, "TIME", "the least time for which one copy runs undisturbed")
    outage: float = option(12, FAULTS, "TIME", "how long the output's store goes on failing")
    rate: float = option(100, FAULTS, "N", "the most events a second")
    seed: int = option(
        lambda: secrets.randbelow(1_000_000), FAULTS, "N", "of the input and the faults"
    )
    only: Sequence[str] = option((), FAULTS, "FAMILY,...", "inject no other faults", False)
    skip: Sequence[str] = option((), FAULTS, "FAMILY,...", "leave these faults out", False)
    require: Sequence[str] = option(
        (), FAULTS, "FAMILY,...", "give no PASS if these leave a gap", False
    )
    wipe_state: bool = option(
        False, FAULTS, "", "also restart it with an empty RIG_STATE_DIR", False
    )
    replay: Sequence[str] | None = option(
        None, FAULTS, "FAULT,...", "inject just these, in this order; or `none`", False
    )
    narrow: bool = option(True, FAULTS, "", "on FAIL, do not look for the fewest faults", False)

    lanes: int | None = option(
        None, MACHINE, "N", "how many trials run at once; by default, as many as fit", False
    )
    shard: str | None = option(None, MACHINE, "K/N", "run the Kth of N parts of the plan", False)
    servers: str | None = option(None, MACHINE, "WAY", "force one way to get servers")
    folder: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.command, str) or not self.command:
            raise BadInput("Give the pipeline's command as separate words, after `--`.")
        object.__setattr__(self, "command", [str(word) for word in self.command])
        object.__setattr__(self, "claim", str(self.claim))
        for name in _LISTS:
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, [value])
        self._check_input()
        self._check_numbers()
        self._check_names()

    @property
    def source(self) -> str:
        """The resource that holds the input. `to` is the one that holds the output."""
        return "kafka"

    @property
    def resources(self) -> dict[str, str]:
        """The store of each resource, by its name."""
        return {store: store for store in (self.to, self.source)}

    @property
    def shard_numbers(self) -> tuple[int, int] | None:
        if self.shard is None:
            return None
        found = re.fullmatch(r"([1-9]\d{0,3})/([1-9]\d{0,3})", str(self.shard))
        if not found or int(found[1]) > int(found[2]):
            raise BadInput(f"Write --shard as K/N with K from 1 to N, not as {self.shard}.")
        return int(found[1]), int(found[2])

    @property
    def narrowed_by(self) -> list[str]:
        given = {"budget": self.budget is not None, "only": self.only, "skip": self.skip}
        given |= {"replay": self.replay is not None}
        return [f"--{name}" for name, is_given in given.items() if is_given]

    @property
    def must_resume(self) -> bool:
        kills = {"kill", "kill-after", "kill-before"}
        may_kill = kills.intersection(self.only or kills).difference(self.skip)
        return bool(may_kill) and not self.stateless and self.replay is None

    def _check_input(self) -> None:
        if not self.to:
            raise BadInput("Name the store that the pipeline writes to, with --to.")
        if (self.workload is None) == (self.input is None):
            raise BadInput("Give either --workload, or --input with --key.")
        if self.input is not None and not self.key:
            raise BadInput("--input needs --key COLUMN, which identifies a row of the output.")
        if self.input is None and (self.key or self.partition_by):
            raise BadInput("--key and --partition-by go with --input. A workload has its own.")

    def _check_numbers(self) -> None:
        for name in ("instances", "deadline", "settle", "outage", "rate", "lanes"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise BadInput(f"--{name} must be above 0, not {value}.")
        for name in ("budget", "seed", "watch", "redelivery"):
            if not 0 <= (getattr(self, name) or 0) < 2**63:
                raise BadInput(f"--{name} cannot be {getattr(self, name)}.")
        if self.shard_numbers and self.replay is not None:
            raise BadInput("--shard splits a plan, and --replay has none.")

    def _check_names(self) -> None:
        if self.claim not in CLAIMS:
            raise BadInput(f"No claim is called {self.claim!r}; choose from {', '.join(CLAIMS)}.")
        if unknown := {*self.allow} - {"stall"}:
            raise BadInput(f"--allow takes `stall`, not {unknown.pop()!r}.")
        families = [family.name for family in catalogue.families()]
        for name in (*self.only, *self.require, *({*self.skip} - {ABORTED_INPUT})):
            if name not in families:
                raise BadInput(f"No fault is called {name!r}; choose from {', '.join(families)}.")
        for text in self.replay or ():
            catalogue.parse(text, [*self.resources, "disk"])
