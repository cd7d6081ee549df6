"""Finds how many trials the machine bears, where a pipeline spends much CPU on each event."""

import os
import statistics

import psutil

_LANES_PER_CORE = 5
_RECOVERIES_WEIGHED = 3
_BUSY_PERCENT = 95
_ROOMY_PERCENT = 70
_SLACK_SECONDS = 3


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Load:
    """Trials are too many if the cores are full, and recoveries take far longer than at first.

    Either alone is no sign: full cores are the aim, and a recovery may wait for a timeout.
    The lanes come back when the cores have room again, since the crowd may have been other work.
    """

    def __init__(self) -> None:
        self.most_lanes = _LANES_PER_CORE * cores()
        self._first: float | None = None
        self._recent: list[float] = []

    def note_recovery(self, seconds: float, working: int) -> None:
        if self._first is None:
            self._first = seconds
            psutil.cpu_percent()  # Each call measures from the one before.
            return
        self._recent.append(seconds)
        if len(self._recent) < _RECOVERIES_WEIGHED:
            return
        is_slow = statistics.median(self._recent) > _SLACK_SECONDS + 3 * self._first
        percent = psutil.cpu_percent()
        if percent >= _BUSY_PERCENT and is_slow:
            self.most_lanes = max(cores() + 1, min(self.most_lanes, working) * 2 // 3)
        elif percent < _ROOMY_PERCENT:
            self.most_lanes = min(_LANES_PER_CORE * cores(), self.most_lanes + cores())
        self._recent = []
