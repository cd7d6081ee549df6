"""Finds the fewest of a failed run's faults that bring its failure about again."""

import time
from collections.abc import Callable

_MOST_RUNS = 12


def narrow(
    suspects: list[str], seen_early: bool, fails: Callable[[list[str]], bool], seconds: float
) -> tuple[list[str], bool]:
    """Return faults, and whether a run with just these has failed. The first try is always made."""
    deadline = time.monotonic() + seconds
    tried: dict[tuple[str, ...], bool] = {}

    def attempt(faults: list[str]) -> bool:
        affordable = not tried or (len(tried) < _MOST_RUNS and time.monotonic() < deadline)
        if tuple(faults) not in tried and affordable:
            tried[tuple(faults)] = fails(faults)
        return tried.get(tuple(faults), False)

    # A defect that showed only at the end may have had nothing to do with any fault.
    if (not seen_early or not suspects) and attempt([]):
        return [], True
    # The run stopped at its first defect, so the cause is likeliest among the last faults.
    for size in (1, 2, 4, len(suspects)):
        if suspects and attempt(suspects[-size:]):
            return _shrink(suspects[-size:], attempt), True
    return suspects, False


def _shrink(faults: list[str], attempt: Callable[[list[str]], bool]) -> list[str]:
    size = len(faults) // 2
    while size:
        for start in range(0, len(faults), size):
            if (rest := faults[:start] + faults[start + size :]) and attempt(rest):
                return _shrink(rest, attempt)
        size //= 2
    return faults
