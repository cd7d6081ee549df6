"""Finds the tables and functions among the tokens of one statement."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from rig.faults.wire.sql_tokens import is_name


def words(text: str) -> frozenset[bytes]:
    return frozenset(text.encode().split())


WRITE_VERBS = words("insert update delete merge replace")
_BEFORE_A_STATEMENT = words("( ) ; analyze verbose")
_BEFORE_A_NAME = words(
    "into only lateral ignore low_priority high_priority delayed table tables if not exists "
    "concurrently temp temporary unlogged"
)
_AFTER_THE_TABLES = words(
    "where group having window order limit offset fetch for union intersect except returning set "
    "values when"
)
_OBJECTS = words("table tables view function procedure sequence type schema database keyspace")


class _Clause(Enum):
    OTHER = auto()
    WITH = auto()
    SELECT = auto()
    DELETE = auto()
    TABLES = auto()
    JOIN_CONDITION = auto()


@dataclass(slots=True)
class Uses:
    """Names as they were written, with their quotes and qualifiers."""

    written: list[bytes] = field(default_factory=list)
    read: list[bytes] = field(default_factory=list)
    called: list[bytes] = field(default_factory=list)
    verb: bytes = b""
    """The first verb that writes."""


def uses(tokens: Sequence[bytes]) -> Uses:
    """Walk a query or a change of rows, keeping track of the clause at each depth."""
    found = Uses()
    lowered = [token.lower() for token in tokens]
    subqueries: set[bytes] = set()
    outer: list[tuple[_Clause, list[bytes]]] = []
    clause, tables, wants_table = _Clause.OTHER, found.read, False
    for before, word, after, token in zip(
        [b";", *lowered], lowered, [*lowered[1:], b";"], tokens, strict=False
    ):
        in_tables = clause in (_Clause.TABLES, _Clause.JOIN_CONDITION)
        if word == b"(":
            outer.append((clause, tables))
            clause = _Clause.TABLES if wants_table else _Clause.OTHER
        elif word == b")":
            clause, tables = outer.pop() if outer else (clause, tables)
            wants_table = False
        elif word == b"select" or (word == b"with" and after not in (b"ordinality", b"time")):
            clause, wants_table = _Clause.SELECT if word == b"select" else _Clause.WITH, False
        elif word in WRITE_VERBS and before in _BEFORE_A_STATEMENT and is_name(after):
            found.verb = found.verb or word
            tables, wants_table = found.written, word != b"delete"
            clause = {b"update": _Clause.TABLES, b"delete": _Clause.DELETE}.get(word, _Clause.OTHER)
        elif word == b"into" and clause is _Clause.SELECT:
            tables, wants_table = found.written, True
        elif word == b"from" and clause is _Clause.DELETE:
            clause, wants_table = _Clause.TABLES, True
        elif word == b"from" and clause is _Clause.SELECT and before != b"distinct":
            clause, tables, wants_table = _Clause.TABLES, found.read, True
        elif word == b"table" and not wants_table:
            clause, tables, wants_table = _Clause.OTHER, found.read, True
        elif in_tables and word in (b",", b"join", b"straight_join"):
            clause, wants_table = _Clause.TABLES, True
        elif in_tables and word == b"on":
            clause = _Clause.JOIN_CONDITION
        elif in_tables and word == b"using" and after != b"(":
            tables, wants_table = found.read, True
        elif in_tables and word in _AFTER_THE_TABLES:
            clause, wants_table = _Clause.OTHER, False
        elif not is_name(token):
            wants_table = False
        elif wants_table:
            if word not in _BEFORE_A_NAME:
                is_call = after == b"(" and tables is found.read
                (found.called if is_call else tables).append(token)
                wants_table = False
        elif clause is _Clause.WITH and before in (b"with", b"recursive", b","):
            subqueries.add(word)
        elif after == b"(" and before not in (b"as", b"::") and clause is not _Clause.TABLES:
            # After AS or :: it is a type or an alias, and among the tables it is an alias.
            found.called.append(token)
    found.read = [name for name in found.read if name.lower() not in subqueries]
    return found


def listed(tokens: Sequence[bytes], separators: Sequence[bytes] = (b",",)) -> list[bytes]:
    """Return the list of names with which `tokens` start, as after TRUNCATE or CALL."""
    names, wants_name = [], True
    for token in tokens:
        word = token.lower()
        if not wants_name and word in separators:
            wants_name = True
        elif not wants_name or not is_name(token):
            break
        elif word not in _BEFORE_A_NAME:
            names.append(token)
            wants_name = False
    return names


def defined(tokens: Sequence[bytes]) -> list[bytes]:
    """Return what a CREATE, ALTER, DROP or the like acts on. An index stands for its table."""
    lowered = [token.lower() for token in tokens]
    for at, word in enumerate(lowered):
        if word in (b"index", b"trigger"):
            at = lowered.index(b"on", at) if b"on" in lowered[at:] else at
            return listed(tokens[at + 1 :])
        if word in _OBJECTS:
            return listed(tokens[at + 1 :], (b",", b"to"))
    return []
