"""Finds the fewest of a failed trial's faults that bring its failure about again."""

from collections.abc import Callable, Iterator, Sequence

from rig.faults import Fault
from rig.qualify.catalogue import family_of

type Faults = tuple[Fault, ...]
type FirstFailing = Callable[[Sequence[Faults]], Faults | None]
"""Tries the candidates, side by side if it can, and returns the first in order that fails."""
type Search = Callable[[Faults, bool, FirstFailing], Faults | None]
"""A way to narrow, with the arguments and the result of `narrow`."""

_MOST_RUNS = 24


def narrow(suspects: Faults, may_need_none: bool, first_failing: FirstFailing) -> Faults | None:
    """Return None if no run has failed again."""
    tried: set[Faults] = set()

    def attempt(candidates: Sequence[Faults]) -> Faults | None:
        new = [found for found in dict.fromkeys(candidates) if found not in tried]
        new = new[: max(0, _MOST_RUNS - len(tried))]
        failing = first_failing(new) if new else None
        # Those after the first that fails are cancelled or never started.
        tried.update(new if failing is None else new[: new.index(failing) + 1])
        return failing

    # The trial stopped at its first defect, so the cause is likeliest among the last faults.
    last = suspects[-1:]
    best = attempt([*[()] * may_need_none, *_simpler(last), last])
    if best is None:
        singles = [(fault,) for fault in reversed(suspects)]
        best = attempt([*singles[:8], suspects[-2:], suspects[-4:], suspects])
    while best and len(best) > 1 and (smaller := attempt(list(_smaller(best)))) is not None:
        best = smaller
    return best


def _simpler(faults: Faults) -> Iterator[Faults]:
    """Each half of a chain, by itself."""
    for fault in faults:
        if fault.lead:
            if not family_of(fault).lead_in:
                yield (fault.led_by(None),)
            if not family_of(fault.lead).opens_job:
                yield (fault.lead,)


def _smaller(faults: Faults) -> Iterator[Faults]:
    """The faults without a half of them, then without a quarter, and so on."""
    size = len(faults)
    while size > 1:
        size = (size + 1) // 2
        for start in range(0, len(faults), size):
            yield faults[:start] + faults[start + size :]
