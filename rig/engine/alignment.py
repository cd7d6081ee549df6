"""Makes one stream of watermarks and barriers out of several input channels."""

from collections import deque
from dataclasses import dataclass, field

from rig.engine.elements import START_OF_TIME, Barrier, Element


@dataclass(slots=True)
class Watermarks:
    """The combined watermark is the lowest among the channels that are not idle."""

    channels: list[int]
    idle: set[int] = field(default_factory=set)
    delivered: int = START_OF_TIME

    def advance(self, channel: int, time: int = START_OF_TIME) -> None:
        """Note activity. A channel that was idle rejoins no lower than what has been delivered."""
        self.idle.discard(channel)
        self.channels[channel] = max(self.channels[channel], time, self.delivered)

    def combined(self) -> int:
        active = (time for channel, time in enumerate(self.channels) if channel not in self.idle)
        return min(active, default=self.delivered)


class Barriers:
    """Holds back each channel that has passed a barrier, until the others catch up."""

    def __init__(self, channels: int) -> None:
        self.blocked: set[int] = set()
        self.held: deque[tuple[int, Element]] = deque()
        self._channels = channels
        self._barrier: Barrier | None = None

    def arrive(self, channel: int, barrier: Barrier) -> bool:
        """Return whether every channel has now delivered the barrier."""
        if self.blocked and barrier != self._barrier:
            raise ValueError(
                f"{barrier} arrived while {self._barrier} was being aligned. "
                "Every input must carry the same barriers, in the same order."
            )
        self._barrier = barrier
        self.blocked.add(channel)
        return len(self.blocked) == self._channels

    def release(self) -> deque[tuple[int, Element]]:
        held, self.held = self.held, deque()
        self.blocked.clear()
        return held
