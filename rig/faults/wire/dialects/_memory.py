"""What a dialect remembers from one connection to the next, in bounded space."""

from collections import OrderedDict
from collections.abc import Hashable, Iterable
from threading import Lock

_LIMIT = 10_000


class Recent[Value]:
    """A mapping that forgets its oldest entries, since clients make up ids without end."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._entries: OrderedDict[Hashable, Value] = OrderedDict()

    def get(self, key: Hashable) -> Value | None:
        return self._entries.get(key)

    def put(self, key: Hashable, value: Value) -> None:
        with self._lock:
            self._entries[key] = value
            self._entries.move_to_end(key)
            if len(self._entries) > _LIMIT:
                self._entries.popitem(last=False)


class Transactions:
    """What the latest transaction of each owner wrote, whichever connections carried it."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._latest: Recent[tuple[frozenset[str], bool]] = Recent()

    def write(self, owner: Hashable, names: Iterable[str]) -> None:
        with self._lock:
            written, ended = self._latest.get(owner) or (frozenset(), False)
            self._latest.put(owner, (frozenset(names) if ended else written.union(names), False))

    def has_ended(self, owner: Hashable) -> bool:
        latest = self._latest.get(owner)
        return latest is not None and latest[1]

    def end(self, owner: Hashable) -> frozenset[str]:
        """Return what it wrote. Until the next write, a retry gets the same answer."""
        with self._lock:
            written, _ = self._latest.get(owner) or (frozenset(), False)
            self._latest.put(owner, (written, True))
            return written
