"""The part of a cycle that a sweep records, or puts a fault into."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any, Self


class Phase:
    """The `with` block in which a cycle is ready to meet a fault.

    A driver may send a request from a thread of its own, so that it comes before a call returns in
    one run, and after it in the next. A cycle that sweeps only some of an instance's calls should
    therefore put them all in the block, and mark those that it sweeps with `begin` or `end`.
    """

    def __init__(
        self, watch: AbstractContextManager[None], is_still_due: Callable[[], bool] = bool
    ) -> None:
        """`watch` records or injects. `is_still_due` says if its fault should outlast `end`."""
        self._watch, self._is_still_due = watch, is_still_due
        self._stack = ExitStack()
        self.began = -math.inf
        self.overtime_from = math.inf
        """When the phase ended, if its fault was left waiting."""

    def __enter__(self) -> Self:
        self._stack.enter_context(self._watch)
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)

    def begin(self) -> None:
        """Aim at no request so far. They still count, so one that comes early is still hit."""
        self.began = time.time()  # This is the clock of the proxies' logs.

    def end(self) -> None:
        """Aim at no request from here on, but let a fault wait for one that comes late."""
        if self._is_still_due():
            self.overtime_from = time.time()
        else:
            self._stack.close()
