"""Waiting for something that sends no notice when it happens."""

import time
from collections.abc import Callable


def wait_for[T](condition: Callable[[], T | None], what: str, timeout: float) -> T:
    """Return the first result of `condition` that is true."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout:g} s for {what}.")
        time.sleep(0.005)
    return result
