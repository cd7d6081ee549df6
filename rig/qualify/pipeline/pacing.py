"""How fast to feed a pipeline: fast enough to fill its batches, and no faster than it can work."""

import statistics
from collections import deque
from typing import NamedTuple

_USUAL_RATE = 20.0
"""Enough for a pipeline that writes promptly. Each event costs CPU that other lanes could use."""
_LEAST_RATE = 0.5
_TRICKLE = 4.0
_PROMPT_SECONDS = 0.4
_BURST = 10
_SMALL_LAG = 5
_TOLERATED_LAG = 25
_LONGEST_LAG = 1000
_MEASURED_SECONDS = 2
_HUNGRY_SECONDS = 4
_USUAL_BACKLOG = 2500
_BACKLOG_SECONDS = 15


class _Moment(NamedTuple):
    at: float
    reached: int
    fed: int


class Pacer:
    """Paces an endless input by how far the output lags, counted in events.

    A lag alone says little, since a window or a batch holds events back at any rate. So when the
    lag is large, the input pauses. A slow pipeline then works it off. One that falls silent was
    waiting for more, and is allowed that lag from then on.
    """

    def __init__(
        self, most: float, best: float = 0, fell_behind: bool = False, held_back: int = 0
    ) -> None:
        """`held_back` is how many events even a prompt pipeline must keep waiting."""
        self._most = most
        self.best, self.fell_behind = best, fell_behind
        """The highest throughput so far, and whether it has ever been given more than that."""
        self._usual = self._rate = min(most, _USUAL_RATE)
        if self._is_slow:
            self._rate = min(self._rate, max(_LEAST_RATE, best / 2))
        self._advances: deque[_Moment] = deque()
        self._lags: deque[int] = deque(maxlen=5)
        """The lag just before each of the last advances."""
        self._allowed_lag = self._least_allowed = float(_TOLERATED_LAG + held_back)
        self._paused: _Moment | None = None

    @property
    def backlog(self) -> int:
        """The size of a large backlog that it can still clear in good time."""
        usual = int(_USUAL_BACKLOG * max(1, self._most / 100))
        return int(self.best * _BACKLOG_SECONDS) if self._is_slow else usual

    @property
    def burst(self) -> int:
        return max(2, int(self.best / 2)) if self._is_slow and self.best < _BURST else _BURST

    @property
    def _is_slow(self) -> bool:
        # One that has managed more than this was more likely held up by a busy machine.
        return self.fell_behind and self.best < 2 * _USUAL_RATE

    def resume(self, now: float, reached: int, fed: int) -> None:
        """The pipeline has begun to read, so time from here on counts as its working time."""
        self._advances = deque([_Moment(now, reached, fed)])

    def advance(self, now: float, reached: int, fed: int, flat_out: bool) -> None:
        """The output now accounts for the events up to `reached`.

        If `flat_out`, feed all that it can take, since a rare site may come by the count of events.
        """
        advances, moment = self._advances, _Moment(now, reached, fed)
        while len(advances) > 1 and now - advances[1].at >= _MEASURED_SECONDS:
            advances.popleft()
        if advances:
            self._lags.append(fed - advances[-1].reached)
            self._adjust(advances[0], advances[-1], moment, flat_out)
        advances.append(moment)

    def _adjust(self, earlier: _Moment, last: _Moment, now: _Moment, flat_out: bool) -> None:
        done, given = now.reached - earlier.reached, now.fed - earlier.fed
        throughput, lag = done / max(now.at - earlier.at, 0.5), now.fed - now.reached
        self.best = max(self.best, throughput)
        if paused := self._paused:
            if now.at - paused.at >= 1 and now.reached - paused.reached > _SMALL_LAG:
                self.fell_behind = True
                self._rate = min(self._rate, max(_LEAST_RATE, throughput / 2))
            if lag <= _SMALL_LAG:
                self._paused, self._allowed_lag = None, self._least_allowed
        elif lag > max(self._allowed_lag, throughput / 2):
            self._paused = now
        elif not flat_out and now.at - last.at < _PROMPT_SECONDS and self._rate >= self._usual:
            self._rate = max(self._usual, self._rate * 0.7)
        elif done >= 0.9 * given or lag <= _SMALL_LAG:
            most = self.best * (1.2 if flat_out else 0.6) if self._is_slow else self._most
            self._rate = max(_LEAST_RATE, min(self._most, most, 1.5 * self._rate))

    def rate(self, lag: int, silence: float, cadence: float, working: bool, busy: bool) -> float:
        """`silence` is the seconds since its last output. If `busy`, it is writing something."""
        if not working:
            return self._rate if lag < _TOLERATED_LAG else 0
        if self._paused:
            to_clear = lag / max(self.best, 1)
            if silence < max(1, 2 * cadence, min(2 * to_clear, _BACKLOG_SECONDS)):
                return 0
            if busy and silence < _BACKLOG_SECONDS:
                return 0
            self._paused, self._allowed_lag = None, _TOLERATED_LAG + 1.5 * lag
        rate = self._rate
        usual_lag = statistics.median(self._lags) if self._lags else _LONGEST_LAG
        if lag > _TOLERATED_LAG + 1.5 * usual_lag and not busy:  # A fault is holding it up.
            rate = min(rate, _TRICKLE)
        # It may need more input before it writes again.
        if not busy and silence > max(_HUNGRY_SECONDS if self._lags else 1.5, 2 * cadence):
            rate = max(rate, min(self._usual, self.best)) if self._is_slow else self._most
        return rate / 10 if lag > _LONGEST_LAG * max(1, self._most / 100) else rate


def file_rate(left: int, waiting: float, silence: float, deadline: float) -> float:
    """Paces a file of which `left` rows remain, for a fault that has been `waiting` so long.

    The file must last until the slowest cycle has come round, so the rate keeps falling. But a
    pipeline that writes little must not be taken for stalled, so its silence speeds the rate up.
    """
    lasting = left / (8 + 2 * waiting)
    hurried = left / max(1, min(10, deadline / 3) - silence) if silence > 1 else 0
    return max(lasting, hurried, 0.2)
