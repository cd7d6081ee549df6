"""Process functions, which see one record at a time, and the operators that run them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from rig.engine.elements import Batch, Emitter
from rig.engine.operators import CoOperator, KeySelector, Operator
from rig.engine.runtime import Runtime


class _Function:
    def open(self, ctx: Runtime) -> None:
        """Declare state, with `ctx.value_state(slot)`."""

    def on_event_timer(self, timestamp: int, ctx: Runtime, out: Emitter) -> None:
        """Handle a timer of `ctx.key` that the watermark has reached."""

    def on_processing_timer(self, timestamp: int, ctx: Runtime, out: Emitter) -> None:
        """Handle a timer of `ctx.key` that the clock has reached."""

    def close(self) -> None:
        """Release resources."""


class ProcessFunction(_Function, ABC):
    """State and timers belong to the record's key. With no key selector, all records share one."""

    @abstractmethod
    def process(self, value: Any, ctx: Runtime, out: Emitter) -> None: ...


class CoProcessFunction(_Function, ABC):
    """A process function whose two inputs share their state and timers."""

    @abstractmethod
    def process_left(self, value: Any, ctx: Runtime, out: Emitter) -> None: ...

    @abstractmethod
    def process_right(self, value: Any, ctx: Runtime, out: Emitter) -> None: ...


class _FunctionOperator(Operator):
    _function: _Function

    def open(self) -> None:
        self._function.open(self.runtime)

    def on_event_timer(self, timestamp: int, out: Emitter) -> None:
        self._function.on_event_timer(timestamp, self.runtime, out)

    def on_processing_timer(self, timestamp: int, out: Emitter) -> None:
        self._function.on_processing_timer(timestamp, self.runtime, out)

    def close(self) -> None:
        self._function.close()

    def _each(
        self,
        batch: Batch,
        key: KeySelector | None,
        process: Callable[[Any, Runtime, Emitter], None],
        out: Emitter,
    ) -> None:
        ctx = self.runtime
        for value, timestamp in batch:
            if key:
                ctx.key = key(value)
            ctx.timestamp = out.timestamp = timestamp
            process(value, ctx, out)


class ProcessOperator(_FunctionOperator):
    _function: ProcessFunction

    def __init__(self, function: ProcessFunction, key: KeySelector | None = None) -> None:
        self._function = function
        self._key = key

    def on_batch(self, batch: Batch, out: Emitter) -> None:
        self._each(batch, self._key, self._function.process, out)


class CoProcessOperator(_FunctionOperator, CoOperator):
    _function: CoProcessFunction

    def __init__(
        self,
        function: CoProcessFunction,
        left_key: KeySelector | None = None,
        right_key: KeySelector | None = None,
    ) -> None:
        if (left_key is None) != (right_key is None):
            raise ValueError("The two inputs share state, so key both of them or neither.")
        self._function = function
        self._left_key = left_key
        self._right_key = right_key

    def on_left(self, batch: Batch, out: Emitter) -> None:
        self._each(batch, self._left_key, self._function.process_left, out)

    def on_right(self, batch: Batch, out: Emitter) -> None:
        self._each(batch, self._right_key, self._function.process_right, out)
