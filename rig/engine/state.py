"""Keyed state and timers, saved by key group so that they can be dealt out again."""

import heapq
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from hashlib import blake2b
from typing import Any, NamedTuple

KEY_GROUPS = 128

type Groups = dict[int, bytes]
"""One slot's entries, serialised, by key group."""


class UnserialisableState(TypeError):
    """A slot holds something that no checkpoint can."""


def key_group(key: Any) -> int:
    # hash() differs from one process to the next, and a CRC bunches keys that look alike.
    return blake2b(_spell(key), digest_size=1).digest()[0] % KEY_GROUPS


def owner(group: int, parallelism: int) -> int:
    """Return the subtask that holds a key group."""
    return group * parallelism // KEY_GROUPS


def _spell(key: Any) -> bytes:
    if isinstance(key, str):
        return key.encode(errors="surrogatepass")
    if isinstance(key, int):
        return b"%d" % key
    if isinstance(key, bytes):
        return key
    if isinstance(key, tuple):
        return b",".join(map(_spell, key))
    raise TypeError(f"a key must be a str, an int, bytes or a tuple of those, and {key!r} is not")


def freeze(slot: str, entries: Mapping[Any, Any]) -> Groups:
    groups: defaultdict[int, dict[Any, Any]] = defaultdict(dict)
    try:
        for key, value in entries.items():
            groups[key_group(key)][key] = value
        return {group: pickle.dumps(members) for group, members in groups.items()}
    except Exception as error:  # Pickling runs the value's own code, which may raise anything.
        raise UnserialisableState(
            f"The state slot {slot!r} cannot be saved: {error}. Keep only picklable data in state, "
            "and make connections, locks and functions in open()."
        ) from error


def thaw(groups: Groups, owns: Callable[[int], bool]) -> dict[Any, Any]:
    entries: dict[Any, Any] = {}
    for group, members in groups.items():
        if owns(group):
            entries |= pickle.loads(members)
    return entries


class Timer(NamedTuple):
    timestamp: int
    key: Any


class Timers:
    """A set of timers that fire in (timestamp, key) order."""

    def __init__(self) -> None:
        self.before_fire: Callable[[Timer], None] = lambda timer: None
        self._live: set[Timer] = set()
        self._heap: list[Timer] = []
        """Holds every live timer, and deleted ones until they fall due."""

    def register(self, timestamp: int, key: Any) -> None:
        timer = Timer(timestamp, key)
        if timer not in self._live:
            self._live.add(timer)
            heapq.heappush(self._heap, timer)

    def delete(self, timestamp: int, key: Any) -> None:
        self._live.discard(Timer(timestamp, key))

    def __contains__(self, timer: Timer) -> bool:
        return timer in self._live

    def pending(self) -> list[Timer]:
        return sorted(self._live)

    def fire(self, now: int, callback: Callable[[Timer], None]) -> None:
        """Fire what is due now. A timer that a callback registers waits for the next call."""
        due: dict[Timer, None] = {}
        while self._heap and self._heap[0].timestamp <= now:
            if (timer := heapq.heappop(self._heap)) in self._live:
                due[timer] = None
        try:
            for timer in due:
                if timer in self._live:
                    self.before_fire(timer)
                    self._live.remove(timer)
                    callback(timer)
        except BaseException:
            for timer in self._live.intersection(due):
                heapq.heappush(self._heap, timer)
            raise

    def by_key(self) -> dict[Any, list[int]]:
        timestamps = defaultdict(list)
        for timestamp, key in self.pending():
            timestamps[key].append(timestamp)
        return timestamps

    def load(self, by_key: Mapping[Any, Iterable[int]]) -> None:
        for key, timestamps in by_key.items():
            for timestamp in timestamps:
                self.register(timestamp, key)
