"""Kills a connector at a line of its own code, for stores whose requests no proxy can see."""

import os
import signal
import sys
import sysconfig
from collections import Counter
from collections.abc import Sequence
from types import FrameType
from typing import Any, NamedTuple

from rig.connector import base, event_loop
from rig.connector.event_loop import Blocking

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_RIGS_OWN = (base.__file__, event_loop.__file__, __file__)


class Line(NamedTuple):
    file: str
    number: int
    nth: int


class LineTracer:
    """Follows the connector's classes, and any other code that is not an installed library."""

    def __init__(self, kill_at: Line | None) -> None:
        self._kill_at = kill_at
        self._counts: Counter[tuple[str, int]] = Counter()
        self._reached: list[Line] = []
        self._own_files: set[str | None] = set()

    def call(self, blocking: Blocking, method: str, arguments: Sequence[Any]) -> Any:
        modules = (sys.modules.get(kind.__module__) for kind in type(blocking.connector).__mro__)
        self._own_files = {getattr(module, "__file__", None) for module in modules}
        # On an event loop's thread it stays on, and follows background tasks between calls too.
        blocking.run(sys.settrace, self._on_call)
        try:
            return getattr(blocking, method)(*arguments)
        finally:
            sys.settrace(None)

    def take(self) -> list[Line]:
        reached, self._reached = self._reached, []
        return reached

    def _on_call(self, frame: FrameType, event: str, value: object) -> Any:
        file = frame.f_code.co_filename
        own = file in self._own_files or not file.startswith(("<", *_LIBRARIES))
        return self._on_line if own and file not in _RIGS_OWN else None

    def _on_line(self, frame: FrameType, event: str, value: object) -> Any:
        if event == "line":
            where = frame.f_code.co_filename, frame.f_lineno
            self._counts[where] += 1
            line = Line(*where, self._counts[where])
            if line == self._kill_at:
                os.kill(os.getpid(), signal.SIGKILL)
            self._reached.append(line)
        return self._on_line
