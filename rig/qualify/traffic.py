"""Which requests a pipeline makes, learnt from the proxies' logs."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from rig.faults.wire import Action, Request, Role


@dataclass(frozen=True)
class Target:
    """A kind of request that the pipeline keeps making while it works."""

    name: str
    commit_like: bool
    immune_to: frozenset[str]
    """The faults that some request of this kind does not allow."""
    period: float
    """The mean seconds between two of them."""


class Traffic:
    def __init__(self, store: str) -> None:
        self._store = store
        self.targets: list[Target] = []
        """The output store's come first, and then in the order in which they were first made."""
        self._others: dict[str, Role] = {}

    def learn(self, requests: list[Request], seconds: float) -> None:
        """Take the targets from a stretch in which the pipeline was up and nothing went wrong."""
        writes = [request for request in requests if request.changes_state]
        if not any(map(self.at_store, writes)):
            # It may write through a function that a SELECT calls.
            writes += [r for r in requests if self.at_store(r) and not r.background]
        counts = Counter(request.name for request in writes)
        committing = {r.name for r in writes if r.commit_like or not r.changes_state}
        immune: dict[str, frozenset[str]] = dict.fromkeys(counts, frozenset())
        for request in writes:
            immune[request.name] |= {action for action in Action if not request.allows(action)}
        self.targets = [
            Target(name, name in committing, immune[name], seconds / count)
            for name, count in counts.items()
            if count > 1 or name in committing
        ]
        self.targets.sort(key=lambda target: not self.at_store(target))

    def note(self, requests: Iterable[Request]) -> None:
        """Remember requests of any time, for those that come only at a start."""
        self._others |= {r.name: r.role for r in requests if not r.background}

    @property
    def occasional(self) -> list[str]:
        """The requests that are no part of steady work. Those that change state come first."""
        steady = {target.name for target in self.targets}
        names = [name for name in self._others if name not in steady]
        return sorted(names, key=lambda name: -self._others[name])

    def period(self, name: str) -> float:
        return next((target.period for target in self.targets if target.name == name), 0.0)

    def at_store(self, request: Request | Target) -> bool:
        return request.name.startswith(f"{self._store}.")
