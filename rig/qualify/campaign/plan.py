"""Which faults a campaign has, and in what order."""

from collections.abc import Iterator, Mapping, Sequence
from random import Random

from rig.connector import CommittingSink
from rig.faults import Fault
from rig.faults.fault import usual_name
from rig.oracle import BadInput
from rig.qualify.catalogue import families

type Weights = Mapping[Fault, float]
"""Faults, each with its share of the random draws."""


def possible_faults(sink: CommittingSink, stores: Sequence[str]) -> Weights:
    """Those of a job that reads Kafka and writes to `stores`."""
    return {
        Fault(target, family.name): weight
        for family in families("cluster")
        for target, weight in family.targets(sink, stores).items()
    }


def chosen(faults: Weights, only: Sequence[str]) -> Weights:
    """Those that `only` has the name or the family of, or all if it is empty."""
    wanted = set()
    for name in only:
        matches = {fault for fault in faults if usual_name(name) in (str(fault), fault.action)}
        if not matches:
            raise _unknown(name, faults)
        wanted |= matches
    return {fault: weight for fault, weight in faults.items() if fault in wanted or not only}


def named(faults: Weights, names: Sequence[str]) -> list[Fault]:
    by_name = {str(fault): fault for fault in faults}
    for name in names:
        if usual_name(name) not in by_name:
            raise _unknown(name, faults)
    return [by_name[usual_name(name)] for name in names]


def plan(faults: Weights, seed: int) -> Iterator[Fault]:
    """Each fault once, and then endless draws by weight."""
    chance, choices, weights = Random(seed), list(faults), list(faults.values())
    yield from chance.sample(choices, len(choices))
    while choices:
        yield from chance.choices(choices, weights)


def _unknown(name: str, faults: Weights) -> BadInput:
    return BadInput(f"No fault is called {name!r}; choose from {', '.join(map(str, faults))}.")
