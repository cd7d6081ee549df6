"""Lets blocking code call a connector whose methods are `async`."""

import asyncio
import inspect
from collections.abc import AsyncIterable, Awaitable, Callable
from concurrent.futures import wait
from contextlib import suppress
from functools import partial
from threading import Thread
from typing import Any

_METHODS = (
    *("open", "poll", "position", "acknowledge", "cancel", "close"),
    *("write", "flush", "prepare", "commit", "abort"),
    *("load", "save", "head", "replay"),
)
_SECONDS_TO_CANCEL = 5


def is_async(function: object) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


class Blocking:
    """Has a connector's methods, each of which returns only once it has finished.

    If any of them is `async`, they all run on one event loop. It has a thread of its own, so that
    the connector's background tasks go on between calls, as they would in an engine.
    """

    def __init__(self, connector: object) -> None:
        self.connector = connector
        self._loop: asyncio.AbstractEventLoop | None = None
        if any(is_async(getattr(connector, method, None)) for method in _METHODS):
            self._start_loop()

    def __getattr__(self, name: str) -> Any:
        member = getattr(self.connector, name)
        return partial(self.run, member) if callable(member) else member

    def run(self, function: Callable[..., Any], /, *arguments: object, **named: object) -> Any:
        """Call a function on the thread that the connector's methods run on."""
        if self._loop is None:
            result = function(*arguments, **named)
            if not isinstance(result, Awaitable | AsyncIterable):
                return result
            # A decorator has hidden that the method is `async`.
            return self._on_loop(self._start_loop(), lambda: result)
        return self._on_loop(self._loop, partial(function, *arguments, **named))

    def close(self) -> None:
        try:
            self.run(getattr(self.connector, "close", tuple))
        finally:
            if self._loop:
                self._loop.call_soon_threadsafe(self._closed.set)
                self._thread.join(_SECONDS_TO_CANCEL)

    def _start_loop(self) -> asyncio.AbstractEventLoop:
        loop = self._loop = asyncio.new_event_loop()
        self._closed = asyncio.Event()

        def serve() -> None:
            with suppress(SystemExit), asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(self._closed.wait())

        self._thread = Thread(target=serve, name="rig-connector-loop", daemon=True)
        self._thread.start()
        return loop

    def _on_loop(self, loop: asyncio.AbstractEventLoop, call: Callable[[], Any]) -> Any:
        async def finish() -> Any:
            result = call()
            if isinstance(result, Awaitable):
                result = await result
            return [item async for item in result] if isinstance(result, AsyncIterable) else result

        outcome = asyncio.run_coroutine_threadsafe(finish(), loop)
        # A `sys.exit` in a task ends the loop, and the outcome would then never come.
        while not wait([outcome], timeout=0.1).done:
            if not self._thread.is_alive() and not outcome.done():
                raise RuntimeError("The connector has stopped its event loop.")
        return outcome.result()
