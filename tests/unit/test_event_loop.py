import asyncio
import sys
import threading
from contextlib import closing

import pytest

from rig.connector.event_loop import Blocking
from rig.contracts import SourceSubject


def test_background_task_runs_between_calls_and_is_cancelled_at_close():
    ran, cancelled = threading.Event(), threading.Event()

    class Connector:
        async def open(self):
            self.task = asyncio.create_task(self.background())

        async def background(self):
            await asyncio.sleep(0.01)
            ran.set()
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

    with closing(Blocking(Connector())) as connector:
        connector.open()
        assert ran.wait(10)
    assert cancelled.is_set()


def test_blocking_wrapper_may_run_a_loop_of_its_own():
    class Wrapper:
        async def fetch(self):
            return [1]

        def poll(self):
            return asyncio.run(self.fetch())

    assert Blocking(Wrapper()).poll() == [1]


def test_awaitable_from_a_plain_method_is_awaited():
    class Decorated:
        def poll(self):
            return asyncio.sleep(0, [1])

    with closing(Blocking(Decorated())) as connector:
        assert connector.poll() == [1]


def test_exit_on_the_loop_is_loud():
    class Quitter:
        async def flush(self):
            sys.exit(3)

    with pytest.raises((SystemExit, RuntimeError)):
        Blocking(Quitter()).flush()


def test_async_hook_is_refused_since_nothing_would_await_it():
    async def write(records):
        pass

    with pytest.raises(TypeError, match="`write` must be a plain function"):
        SourceSubject(object, write)
