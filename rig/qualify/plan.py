"""Which faults to inject, and in what order."""

import random
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from rig.faults.wire.request import WIRE_ACTIONS
from rig.oracle import BadInput
from rig.qualify.traffic import Target, Traffic

COLD = ("cold-kill", "cold-error")
"""These hit the first request of their kind that a new job makes."""
AT_REQUESTS = (*map(str, WIRE_ACTIONS), "stall-kill", "recovery-kill", "zombie", *COLD)
AT_SERVERS = ("server-pause", "server-restart")
AT_PROCESSES = ("kill", "sigterm", "idle-restart", "rebalance", "wipe-state")
FAMILIES = (*AT_REQUESTS, *AT_PROCESSES, *AT_SERVERS)

_FREQUENT = 2.0
"""A request that comes within this many seconds is worth waiting for more than once."""
_SPELLING = re.compile(r"([a-z-]+)(?::(([a-z0-9_]+)(\.\w+)?))?(?:@([1-9][0-9]{0,5}))?")


@dataclass(frozen=True)
class Step:
    kind: str
    target: str = ""
    nth: int = 1
    essential: bool = field(default=False, compare=False)
    """Whether it runs even when the budget is spent."""

    @classmethod
    def parse(cls, text: str, stores: Collection[str]) -> Self:
        found = _SPELLING.fullmatch(text)
        if not found or found[1] not in FAMILIES:
            raise BadInput(f"No fault is called {text!r}; choose from {', '.join(FAMILIES)}.")
        kind, target, store, operation, nth = found.groups("")
        aimed = kind not in AT_PROCESSES
        if bool(operation) != (kind in AT_REQUESTS) or (store in stores) != aimed or store > target:
            form = kind + ":STORE" * aimed + ".REQUEST" * (kind in AT_REQUESTS)
            raise BadInput(f"Write {text!r} as {form}. The stores: {', '.join(sorted(stores))}.")
        return cls(kind, target, int(nth or 1), essential=True)

    def __str__(self) -> str:
        return self.kind + f":{self.target}" * bool(self.target) + f"@{self.nth}" * (self.nth > 1)


def systematic(
    traffic: Traffic, servers: Sequence[str], instances: int, thorough: bool
) -> list[Step]:
    """Every fault at every target, once. Those that find most bugs come first.

    In a `thorough` plan no family is left out for lack of time.
    """
    commits = [target for target in traffic.targets if target.commit_like]
    writes = [target for target in traffic.targets if not target.commit_like]
    at_store = [target for target in traffic.targets if traffic.at_store(target)]
    store_commits = [target for target in at_store if target.commit_like]

    def aim(targets: Sequence[Target], *kinds: str) -> Iterator[Step]:
        for kind in kinds:
            action = kind.removeprefix("cold-")
            yield from (Step(kind, t.name) for t in targets if action not in t.immune_to)

    def later(nth: int) -> list[Step]:
        """One batch may take several commits, and the first after any moment may be empty."""
        return [Step("kill-after", t.name, nth) for t in store_commits if t.period < _FREQUENT]

    essential = [
        *aim(commits, "kill-after", "kill-before"),
        *later(2),
        *[Step("rebalance")] * (instances > 1),
    ]
    each_family = [
        *aim([*at_store, *commits], "error"),
        *aim(commits, "drop-reply"),
        *aim(store_commits, "stall-kill"),
        *aim(writes, "kill-after"),
        *aim(at_store, "transient-error"),
        *aim(store_commits[:1], "outage"),
        *later(3),
        Step("sigterm"),
        *aim(at_store[:1], "zombie"),
        *aim(commits, "late", "recovery-kill"),
        Step("wipe-state"),
        *(Step(kind, server) for kind in AT_SERVERS for server in servers),
        Step("idle-restart"),
        Step("kill"),
        *aim(commits[:1], *WIRE_ACTIONS, *COLD),
    ]
    steps = [
        *(replace(step, essential=True) for step in essential),
        *(replace(step, essential=thorough) for step in each_family),
        *aim(commits, *WIRE_ACTIONS),
        *(Step("recovery-kill", name) for name in traffic.occasional),
        *aim(writes, *WIRE_ACTIONS),
        *aim(at_store, "stall-kill", "zombie"),
    ]
    return list(dict.fromkeys(steps))


def at_random(steps: Sequence[Step], traffic: Traffic, seed: int) -> Iterator[Step]:
    """Endless repeats of `steps`, some at a later request. The slow kinds are rarer."""
    chance = random.Random(seed)
    steps = [step for step in steps if step.kind not in COLD]
    weights = [0.2 if step.kind in (*AT_SERVERS, "idle-restart") else 1 for step in steps]
    while steps:
        [step] = chance.choices(steps, weights)
        frequent = 0 < traffic.period(step.target) < _FREQUENT
        yield Step(step.kind, step.target, chance.randint(1, 4) if frequent else 1)
