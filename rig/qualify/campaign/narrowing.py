"""Finds the few faults behind a defect that showed only at the end of a long trial.

State:     the fewest faults that have failed again, and the size of the runs to try leaving out.
Invariant: a result has itself been run, and has failed.
Stopping:  no single fault can be left out, or the tries are spent.

Each distinct fault is kept once, so a try is no longer than a campaign's first round.
"""

from collections.abc import Callable

from rig.qualify.explore.narrowing import Faults, FirstFailing

MOST_TRIES = 24


def bisect(
    suspects: Faults,
    may_need_none: bool,
    first_failing: FirstFailing,
    is_stopped: Callable[[], bool] = lambda: False,
) -> Faults | None:
    """Return None if no try has failed again."""
    outcomes: dict[Faults, bool] = {}

    def fails(faults: Faults) -> bool:
        if faults not in outcomes and len(outcomes) < MOST_TRIES and not is_stopped():
            outcomes[faults] = first_failing([faults]) is not None
        return outcomes.get(faults, False)

    if may_need_none and fails(()):
        return ()
    best = tuple(dict.fromkeys(suspects))
    size = (len(best) + 1) // 2
    while size and len(best) > 1:
        without = (best[:start] + best[start + size :] for start in range(0, len(best), size))
        if smaller := next(filter(fails, without), None):
            best, size = smaller, min(size, (len(smaller) + 1) // 2)
        elif not fails(best):
            return None  # It takes repeats or luck, so fewer faults will not show it either.
        else:
            size //= 2
    return best if fails(best) else None
