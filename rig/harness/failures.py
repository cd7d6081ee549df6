"""Makes a harness raise at a chosen moment."""

from collections.abc import Callable
from enum import StrEnum, auto
from itertools import count
from typing import Any


class FailurePoint(StrEnum):
    BEFORE_PROCESS_ELEMENT = auto()
    AFTER_PROCESS_ELEMENT = auto()
    ON_EVENT_TIME_TIMER = auto()
    ON_PROCESSING_TIME_TIMER = auto()
    DURING_SNAPSHOT = auto()


class InjectedFailure(Exception):
    """A failure that the test asked for."""


class FailurePlan:
    def __init__(self) -> None:
        self.injected_count = 0
        self.rules: list[tuple[FailurePoint, Callable[[Any], object]]] = []

    def fail_once(self, point: FailurePoint) -> None:
        self.fail_on_nth(point, 1)

    def fail_on_nth(self, point: FailurePoint, n: int) -> None:
        """Fail the `n`th time, counting from now, that `point` is reached."""
        if n < 1:
            raise ValueError(f"Hits are counted from 1, so n cannot be {n}.")
        hits = count(1)
        self.fail_when(point, lambda subject: next(hits) == n)

    def fail_when(self, point: FailurePoint, predicate: Callable[[Any], object]) -> None:
        """Fail whenever `predicate` accepts the value, `Timer` or checkpoint id in hand."""
        if point not in list(FailurePoint):
            raise ValueError(f"No point is called {point!r}; use {', '.join(FailurePoint)}.")
        self.rules.append((point, predicate))

    def reach(self, point: FailurePoint, *subjects: Any) -> None:
        for subject in subjects:
            # Every rule is asked, so that each keeps its count.
            verdicts = [predicate(subject) for at, predicate in self.rules if at == point]
            if any(verdicts):
                self.injected_count += 1
                raise InjectedFailure(f"Injected at {point}, on {subject!r}.")
