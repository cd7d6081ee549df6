"""Puts the lasting effects of one client in order, to tell which window a request closes."""

from collections.abc import Callable
from threading import Lock
from typing import NamedTuple

from msgspec.structs import replace

from rig.faults.wire.request import Request, Window

_PAUSE_SECONDS = 0.5
"""Like requests that are further apart than this are not one run."""
_LONGEST_RUN = 6
"""Places in a run are counted up to here and then from 1 again, which fits cycles of 2, 3 or 6."""
_MOST_CONNECTIONS = 10_000


class _Effect(NamedTuple):
    site: str
    time: float
    place: int


class Sequence:
    """One for each instance of a client, shared by the proxies of all its resources.

    `listener` hears every request that is not background, on a proxy's thread.
    """

    def __init__(
        self, listener: Callable[[Request], None] | None = None, command: str = ""
    ) -> None:
        self._listener, self._command = listener, command
        self._lock = Lock()
        self._process = 0
        self._owners: dict[tuple[str, int], int] = {}
        self._last_on_connection: dict[tuple[str, int], _Effect] = {}
        self._pending: dict[tuple[str, int], dict[str, int]] = {}
        self._last_in_process: dict[int, _Effect] = {}

    def begin_process(self, number: int) -> None:
        """Connections that open from now on belong to a new process."""
        self._process = number

    def place(self, request: Request) -> Request:
        """Return the request with its process and its windows filled in."""
        connection = request.resource, request.connection
        with self._lock:
            if connection not in self._owners:
                self._adopt(connection)
            if process := self._owners[connection]:
                request = replace(request, process=process, command=self._command)
            if request.lasting:
                request = self._follow(request, connection)
                self._pending.pop(connection, None)
            elif request.changes_state:
                pending = self._pending.setdefault(connection, {})
                pending[request.site] = repeat = pending.get(request.site, 0) + 1
                request = replace(request, repeat=repeat)
            if self._listener and not request.background:
                self._listener(request)
        return request

    def _adopt(self, connection: tuple[str, int]) -> None:
        self._owners[connection] = self._process
        if len(self._owners) > _MOST_CONNECTIONS:
            del self._owners[oldest := next(iter(self._owners))]
            self._last_on_connection.pop(oldest, None)
            self._pending.pop(oldest, None)

    def _follow(self, request: Request, connection: tuple[str, int]) -> Request:
        site, place = request.site, 1
        own = self._last_on_connection.get(connection)
        latest = self._last_in_process.get(request.process)
        if own and own.site == site and request.time - own.time < _PAUSE_SECONDS:
            place = own.place % _LONGEST_RUN + 1
        windows = []
        if own:
            # If something else came between two like requests, that already tells them apart.
            windows.append(Window(own.site, site, place if own is latest else 1))
        if latest and not (own and own.site == latest.site):
            windows.append(Window(latest.site, site))
        effect = _Effect(site, request.time, place)
        self._last_on_connection[connection] = self._last_in_process[request.process] = effect
        repeat = place if own is latest else 1
        return replace(request, windows=tuple(windows), repeat=repeat, follows_own=own is not None)
