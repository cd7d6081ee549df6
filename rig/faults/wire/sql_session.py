"""Follows one connection's transaction, so that a commit is named by what it makes last."""

import re
from collections import OrderedDict
from collections.abc import Sequence
from functools import lru_cache

from rig.faults.wire.conversation import Call, Shared
from rig.faults.wire.request import Role
from rig.faults.wire.sql import PREPARES, SETTLES, Name, Statement

_RIGS_OWN = re.compile(r"rig_[0-9a-f]{12}")
_ID_PART = re.compile(rb"""\b(?:0x|[Xx]')([0-9a-fA-F]*)'?|'((?:[^']|'')*)'|"([^"]*)\"""")
_MOST_PREPARED = 10_000
_UNNAMED = frozenset({""})
"""Stands for what a write touches if that is not known, so that it still counts as a write."""


class Naming:
    """Turns names into those of sites. `defaults` are the qualifiers that add nothing."""

    def __init__(self, shared: Shared, *defaults: str) -> None:
        self._fold = shared.fold
        self._defaults = defaults
        self.touches = lru_cache(256)(self._touches)

    def _touches(self, names: tuple[Name, ...]) -> frozenset[str]:
        return frozenset(self._fold.name(self._shortened(name)) for name in names)

    def _shortened(self, name: Name) -> str:
        kept = [
            part
            for part in name[:-1]
            if part not in self._defaults and not _RIGS_OWN.fullmatch(part)
        ]
        return ".".join([*kept, name[-1]])


def transaction_id(statement: Statement) -> tuple[bytes, ...]:
    """Return the id that a statement gives a transaction, whether it is in quotes or in hex."""
    parts = (
        bytes.fromhex("0" * (len(digits) % 2) + digits.decode()) or quoted or double_quoted
        for digits, quoted, double_quoted in _ID_PART.findall(statement.text)
    )
    # An XA id may go on to a branch, and then to a format that tells no two apart.
    return next(parts, b""), next(parts, b"")


class Session:
    """What a connection has written and not committed, as far as its statements show.

    `run` returns for a statement the call that it would be if it came alone.
    """

    def __init__(self, shared: Shared, naming: Naming) -> None:
        self.naming = naming
        self.in_transaction = False
        self.failed = False
        """The transaction can only be rolled back, whatever the client asks for."""
        self.written: frozenset[str] = frozenset()
        self._savepoints: dict[bytes, frozenset[str]] = {}
        # This is shared, because one connection may settle what another prepared.
        self._prepared = shared.memory.setdefault("prepared transactions", OrderedDict())

    def run(self, statement: Statement) -> Call:
        verb = statement.verb
        touches = self.naming.touches(statement.names)
        call = Call(verb, statement.role, statement.refusable, statement.contended, touches=touches)
        if verb in ("COMMIT", "ROLLBACK"):
            self.failed |= verb == "ROLLBACK"
            call.role, call.refusable = Role.READ, False
            self.commit(call)
            self.in_transaction = b"chain" in statement.words and statement.words[-2] != b"no"
        elif verb in PREPARES:
            self.commit(call)
            self._prepared[transaction_id(statement)] = call.touches
            if len(self._prepared) > _MOST_PREPARED:
                self._prepared.popitem(last=False)
        elif verb in SETTLES:
            # The entry stays, so that a second try has the same name as the first.
            call.touches = self._prepared.get(transaction_id(statement), ())
            call.lingers = call.role is not Role.COMMIT
        elif verb in ("BEGIN", "XA_START"):
            self.in_transaction = True
        elif verb == "SAVEPOINT":
            self._savepoints[statement.words[-1].strip(b'"`')] = self.written
        elif verb == "ROLLBACK_TO":
            self.written = self._savepoints.get(statement.words[-1].strip(b'"`'), self.written)
            self.failed = False
        elif call.role is Role.WRITE:
            self.written |= touches or _UNNAMED
        return call

    def commit(self, call: Call) -> None:
        """End the transaction. If it wrote anything, `call` is what makes that last."""
        if self.written and not self.failed:
            earlier = call.touches if call.role is Role.COMMIT else ()
            call.role, call.refusable = Role.COMMIT, True
            call.touches = self.written.union(earlier) - _UNNAMED
        self.end()

    def end(self) -> None:
        self.in_transaction = self.failed = False
        self.written = frozenset()
        self._savepoints.clear()


def merged(calls: Sequence[Call]) -> tuple[Call, int]:
    """Make one call of a request's statements, and say which of them gives it its name."""
    if len(calls) == 1:
        return calls[0], 0
    index = max(range(len(calls)), key=lambda at: (calls[at].role, calls[at].refusable))
    call = calls[index]
    call.touches = {name for other in calls if other.role is call.role for name in other.touches}
    call.lingers = any(other.lingers for other in calls)
    return call, index
