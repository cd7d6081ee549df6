"""Tells whether a request touches one of some tables, topics, prefixes or folders."""

from collections.abc import Iterable

from rig.faults.wire import Request


class Places:
    def __init__(self) -> None:
        self._names: dict[str, set[str]] = {}

    def add(self, resource: str, names: Iterable[str]) -> None:
        """The names are folded, as those in a site are."""
        self._names.setdefault(resource, set()).update(names)

    @property
    def resources(self) -> list[str]:
        return list(self._names)

    def has(self, resource: str, name: str, relatives: bool = True) -> bool:
        """A relative is one such as `output_staging`, beside the rig's own `output`."""
        known = self._names.get(resource, ())
        if name in known or (relatives and "output" in known and name.startswith("output")):
            return True
        return any(name[:end] in known for end, mark in enumerate(name) if mark in "/:")

    def has_any(self, names: Iterable[str]) -> bool:
        return any(self.has(resource, name) for name in names for resource in self._names)

    def touched_by(self, request: Request) -> bool:
        return any(self.has(request.resource, name) for name in request.touches.split("+"))
