"""The geometry of the chart of input, committed output and faults over time."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from rig.qualify.record.history import Sample
from rig.qualify.record.result import Result

_MAX_POINTS = 1000
_LETTER_WIDTH = 7


@dataclass(frozen=True)
class Axis:
    """Maps values from `low` to `high` onto the positions from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (min(value, self.high) - self.low) / (self.high - self.low)
        return round(self.start + (self.end - self.start) * share, 1)

    def ticks(self, most: int, unit: float = 1) -> list[float]:
        """Round multiples of `unit`, no closer than one of them."""
        rough = max((self.high - self.low) / unit / most, 1)
        power = 10 ** math.floor(math.log10(rough))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough) * unit
        return [n * step for n in range(math.ceil(self.low / step), int(self.high / step) + 1)]


class Timeline:
    WIDTH, HEIGHT = 1000, 284
    LEFT, RIGHT, TOP, BOTTOM = 56, 944, 34, 256

    def __init__(self, result: Result) -> None:
        self.faults = [fault for fault in result.faults if fault.trial == result.trial]
        stride = math.ceil(len(result.samples) / _MAX_POINTS) or 1
        self._samples = result.samples[:-1:stride] + result.samples[-1:]
        fed = max((sample.fed for sample in result.samples), default=0)
        committed = max((sample.committed for sample in result.samples), default=0)
        self.two_scales = 0 < 4 * committed < fed
        """Whether output, as of an aggregation, is so small that it needs an axis of its own."""
        # Starting the servers and narrowing a failure take time, and have nothing to show.
        moments = [s.at for s in self._samples] + [fault.at for fault in self.faults] or [0]
        first, last = min(moments), max(moments)
        self.x = Axis(first, max(last, first + 1), self.LEFT, self.RIGHT)
        self.input = Axis(0, 1.05 * max(fed, committed, 1), self.BOTTOM, self.TOP)
        self.output = (
            Axis(0, 1.2 * committed, self.BOTTOM, self.TOP) if self.two_scales else self.input
        )
        self._marks = [self.x(fault.at) for fault in self.faults]
        unit, label = (60, "min") if last - first > 300 else (1, "s")
        self.times = [(self.x(at), f"{at / unit:g} {label}") for at in self.x.ticks(10, unit)]

    def has_room(self, x: float, label: str) -> bool:
        """Whether a label fits between the fault that is marked at `x` and the next one."""
        after = [mark for mark in self._marks if mark >= x]
        edge = sorted([*after, self.WIDTH])[1]
        return edge - x > _LETTER_WIDTH * (len(label) + 3)

    @property
    def input_points(self) -> str:
        return self._points(lambda sample: self.input(sample.fed))

    @property
    def output_points(self) -> str:
        return self._points(lambda sample: self.output(sample.committed))

    def _points(self, y: Callable[[Sample], float]) -> str:
        return " ".join(f"{self.x(sample.at)},{y(sample)}" for sample in self._samples)


def compact(number: float) -> str:
    for size, suffix in ((1e9, " G"), (1e6, " M"), (1e3, " k")):
        if number >= size:
            return f"{number / size:g}{suffix}"
    return f"{number:g}"
