"""The harnesses for operators with one input and with two, and for process functions."""

from collections.abc import Iterable
from typing import Any

from rig.engine import (
    Batch,
    CoOperator,
    CoProcessFunction,
    Idle,
    Operator,
    ProcessFunction,
    Watermark,
)
from rig.engine.functions import CoProcessOperator, ProcessOperator
from rig.engine.operators import KeySelector
from rig.harness.base import Harness, KeyedHarness


def _checked[T](subject: T, kind: type) -> T:
    if isinstance(subject, kind) and isinstance(subject, CoOperator) == (kind is CoOperator):
        return subject
    raise TypeError(
        f"This harness takes an instance of {kind.__name__}, not {subject!r}. An Operator goes in "
        "a OneInputOperatorHarness, a CoOperator in a TwoInputOperatorHarness, and a process "
        "function in one of the *_process_function_harness() factories."
    )


class OneInputOperatorHarness(Harness):
    def __init__(self, operator: Operator, *, start_time: int = 0) -> None:
        super().__init__(_checked(operator, Operator), [0], start_time)

    def process_element(self, value: Any, timestamp: int | None = None) -> None:
        self._process(0, Batch([value], [timestamp]))

    def process_batch(self, values: Batch | Iterable[Any], timestamp: int | None = None) -> None:
        self._process(0, values if isinstance(values, Batch) else Batch.of(values, timestamp))

    def process_watermark(self, time: int) -> None:
        if (current := self.current_watermark) is not None and time < current:
            raise ValueError(
                f"A watermark never moves backwards: it is {current}, so pass that or more, "
                f"not {time}."
            )
        self._control(0, Watermark(time))


class KeyedOneInputOperatorHarness(OneInputOperatorHarness, KeyedHarness):
    pass


class TwoInputOperatorHarness(Harness):
    """The watermark and idle methods return the combined watermark, or None if it did not move."""

    def __init__(self, operator: CoOperator, *, start_time: int = 0) -> None:
        super().__init__(_checked(operator, CoOperator), [0, 1], start_time)

    def process_left(self, value: Any, timestamp: int | None = None) -> None:
        self._process(0, Batch([value], [timestamp]))

    def process_right(self, value: Any, timestamp: int | None = None) -> None:
        self._process(1, Batch([value], [timestamp]))

    def process_left_watermark(self, time: int) -> int | None:
        return self._control(0, Watermark(time))

    def process_right_watermark(self, time: int) -> int | None:
        return self._control(1, Watermark(time))

    def mark_left_idle(self) -> int | None:
        return self._control(0, Idle())

    def mark_right_idle(self) -> int | None:
        return self._control(1, Idle())


class KeyedTwoInputOperatorHarness(TwoInputOperatorHarness, KeyedHarness):
    pass


def process_function_harness(
    function: ProcessFunction, *, start_time: int = 0
) -> OneInputOperatorHarness:
    operator = ProcessOperator(_checked(function, ProcessFunction))
    return OneInputOperatorHarness(operator, start_time=start_time)


def keyed_process_function_harness(
    function: ProcessFunction, key: KeySelector, *, start_time: int = 0
) -> KeyedOneInputOperatorHarness:
    operator = ProcessOperator(_checked(function, ProcessFunction), key)
    return KeyedOneInputOperatorHarness(operator, start_time=start_time)


def keyed_co_process_function_harness(
    function: CoProcessFunction,
    left_key: KeySelector,
    right_key: KeySelector,
    *,
    start_time: int = 0,
) -> KeyedTwoInputOperatorHarness:
    operator = CoProcessOperator(_checked(function, CoProcessFunction), left_key, right_key)
    return KeyedTwoInputOperatorHarness(operator, start_time=start_time)
