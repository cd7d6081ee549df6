"""Names SQL and CQL statements by their verb and by what they touch, and never by a value."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from rig.faults.wire.request import Role
from rig.faults.wire.sql_builtins import writes_nothing
from rig.faults.wire.sql_names import WRITE_VERBS, defined, listed, uses, words
from rig.faults.wire.sql_tokens import CQL, MYSQL, POSTGRES, Syntax

type Name = tuple[str, ...]
"""A table or a function, after its qualifiers."""

ENDS_TRANSACTION = {"COMMIT", "ROLLBACK", "PREPARE_TRANSACTION"}
PREPARES = {"PREPARE_TRANSACTION", "XA_PREPARE"}
SETTLES = {"COMMIT_PREPARED", "ROLLBACK_PREPARED", "XA_COMMIT", "XA_ROLLBACK"}

_QUIET = {"SET", "SHOW", "USE", "RESET", "DEALLOCATE", "DISCARD", "LISTEN", "UNLISTEN"}
_CONTROL = {
    *("BEGIN", "ROLLBACK", "SAVEPOINT", "RELEASE", "ROLLBACK_TO", "XA_START", "XA_END"),
    *("PREPARE", "CLOSE", "UNLOCK", "START_REPLICATION", "IDENTIFY_SYSTEM"),
}
_PLAIN_READS = {"DESCRIBE", "DESC", "FETCH", "MOVE", "XA_RECOVER", "FLUSH"}
_QUERIES = {"SELECT", "WITH", "VALUES", "TABLE", "DECLARE", "EXPLAIN"}
_CHANGES = {verb.decode().upper() for verb in WRITE_VERBS}
_COMMITS = {"COMMIT", "COMMIT_PREPARED", "XA_COMMIT", *PREPARES}
_PHRASES = {*PREPARES, *SETTLES}
_SYNONYMS = {"END": "COMMIT", "ABORT": "ROLLBACK", "START": "BEGIN", "XA_BEGIN": "XA_START"}
_HAS_BODY = words("function procedure trigger event")
_VERB = re.compile(rb"[a-z][a-z_]{0,29}")
_ONLY_SPACE = re.compile(rb"\s*+\Z")
_LONGEST_CACHED_TEXT = 4096
_MOST_CACHED_TOKENS = 1000


class Statement(NamedTuple):
    verb: str
    role: Role
    names: tuple[Name, ...] = ()
    """What it writes or calls or, if it is a read, what it reads."""
    refusable: bool = False
    contended: bool = False
    """Whether it can lose to another transaction."""
    reads_client: bool = False
    """Whether the client goes on to stream rows to it."""
    words: tuple[bytes, ...] = ()
    """The tokens, in lower case, of a statement that steers the session or defines something."""
    text: bytes = b""
    """Kept only if it has a transaction's id or a setting, since tokens have no values."""


EMPTY = Statement("EMPTY", Role.BACKGROUND)
UNKNOWN = Statement("Execute", Role.WRITE, refusable=True)
"""A prepared statement whose text the proxy did not see."""


def statements(text: bytes, syntax: Syntax = POSTGRES) -> tuple[Statement, ...]:
    """Name each statement of `text`. What cannot be told to be a read is taken for a write."""
    # Most long texts are one INSERT, whose megabytes of values need no scanning.
    if head := syntax.insert_head.match(text):
        semicolon = text.find(b";")
        if semicolon < 0 or _ONLY_SPACE.match(text, semicolon + 1):
            text = head[0]
    return (_cached_scan if len(text) <= _LONGEST_CACHED_TEXT else _scan)(text, syntax)


def weightiest(found: Sequence[Statement]) -> Statement:
    return max(found, key=lambda statement: statement.role)


def text_before(text: bytes, index: int, syntax: Syntax) -> bytes:
    """Return the part of `text` that comes before its statement of that index."""
    if not index:
        return b""
    skipped, _ = list(_split(syntax.tokens(text)))[index]
    return text[: syntax.semicolons(text)[skipped - 1]]


def _scan(text: bytes, syntax: Syntax) -> tuple[Statement, ...]:
    tokens = syntax.tokens(text)
    if syntax is CQL and tokens[0].lower() == b"begin":
        return (_batch(tokens),)
    found = []
    edges: list[int] = []
    for skipped, part in _split(tokens):
        name = _cached_statement if len(part) <= _MOST_CACHED_TOKENS else _statement
        statement = name(part, syntax)
        if (
            statement.verb == "SET"
            or statement.verb.startswith("XA_")
            or statement.verb in _PHRASES
        ):
            edges = edges or [0, *syntax.semicolons(text), len(text)]
            statement = statement._replace(text=text[edges[skipped] : edges[skipped + 1]])
        found.append(statement)
    return tuple(found) or (EMPTY,)


def _split(tokens: list[bytes]) -> Iterator[tuple[int, tuple[bytes, ...]]]:
    """Yield each statement's tokens, after the number of semicolons that come before it."""
    start = skipped = 0
    while start < len(tokens):
        end = tokens.index(b";", start)
        if end > start:
            if tokens[start].lower() == b"create":
                end = _end_of_definition(tokens, start, end)
            yield skipped, tuple(tokens[start:end])
        skipped += tokens[start : end + 1].count(b";")
        start = end + 1


def _end_of_definition(tokens: list[bytes], start: int, end: int) -> int:
    """The body of a routine has semicolons of its own, as far as its last END."""
    head = {token.lower() for token in tokens[start:end]}
    if b"begin" in head and head & _HAS_BODY:
        for at in range(end, len(tokens) - 2):
            if tokens[at] == b";" and tokens[at + 1].lower() == b"end":
                end = tokens.index(b";", at + 1)
    return end


def _statement(tokens: tuple[bytes, ...], syntax: Syntax) -> Statement:
    lowered = tuple(token.lower() for token in tokens)
    verb = _verb(lowered)
    if verb in _QUIET:
        if verb == "SET" and (query := _query(verb, tokens, lowered, syntax)).role is Role.WRITE:
            return query._replace(words=lowered)
        return Statement(
            verb, Role.BACKGROUND, _names(tokens[1:2] * (verb == "USE"), syntax), words=lowered
        )
    if verb in _CONTROL:
        return Statement(verb, Role.READ, words=lowered)
    if verb in _PLAIN_READS:
        return Statement(verb, Role.READ, refusable=True)
    if verb in _COMMITS:
        # Settling a transaction that is prepared cannot lose to another.
        return Statement(verb, Role.COMMIT, (), True, verb in ENDS_TRANSACTION, words=lowered)
    # MySQL's DO is a SELECT with no result. Postgres's runs a block of code.
    if verb in _QUERIES or verb in _CHANGES or (verb == "DO" and syntax is MYSQL):
        return _query(verb, tokens, lowered, syntax)
    if verb == "COPY":
        return _copy(tokens, lowered, syntax)
    if verb == "LOCK":
        return Statement(verb, Role.READ, _names(listed(tokens[1:]), syntax), True, words=lowered)
    runs_code = verb in ("CALL", "EXECUTE", "DO")
    names = listed(tokens[1:]) if verb in ("CALL", "EXECUTE", "TRUNCATE") else defined(tokens)
    return Statement(verb, Role.WRITE, _names(names, syntax), True, runs_code, words=lowered[:4])


def _verb(lowered: Sequence[bytes]) -> str:
    first, second, *_ = [*(word for word in lowered[:20] if word != b"("), b"", b""]
    if not _VERB.fullmatch(first):
        return "UNKNOWN"
    verb = first.decode().upper()
    phrase = f"{verb}_{second.decode().upper()}" if _VERB.fullmatch(second) else verb
    if verb == "XA" or phrase in _PHRASES:
        verb = phrase
    elif verb == "ROLLBACK" and b"to" in lowered[1:3]:
        verb = "ROLLBACK_TO"
    return _SYNONYMS.get(verb, verb)


def _query(
    verb: str, tokens: Sequence[bytes], lowered: Sequence[bytes], syntax: Syntax
) -> Statement:
    used = uses(tokens)
    if verb == "WITH":
        verb = used.verb.decode().upper() or "SELECT"
    runs = verb != "EXPLAIN" or b"analyze" in lowered
    if runs and (used.written or verb in _CHANGES):
        return Statement(verb, Role.WRITE, _names(used.written, syntax), True, True)
    # CQL's functions cannot write.
    called = _names(used.called, syntax) if runs and syntax is not CQL else ()
    if unknown := tuple(function for function in called if not writes_nothing(function)):
        return Statement(verb, Role.WRITE, unknown, True, True)
    locks_rows = any(
        first in (b"for", b"key", b"in") and second in (b"update", b"share")
        for first, second in pairwise(lowered)
    )
    return Statement(verb, Role.READ, _names(used.read, syntax), True, locks_rows)


def _copy(tokens: Sequence[bytes], lowered: Sequence[bytes], syntax: Syntax) -> Statement:
    if b"(" in tokens[1:2]:
        return _query("COPY_TO", tokens, lowered, syntax)
    names, phrases = _names(listed(tokens[1:]), syntax), set(pairwise(lowered))
    if (b"to", b"stdout") in phrases:
        return Statement("COPY_TO", Role.READ, names, True)
    return Statement("COPY", Role.WRITE, names, True, reads_client=(b"from", b"stdin") in phrases)


def _batch(tokens: Sequence[bytes]) -> Statement:
    """A CQL batch needs no semicolons, but its verbs are reserved words."""
    starts = [
        at for at, token in enumerate(tokens) if token.lower() in (b"insert", b"update", b"delete")
    ]
    parts = (tuple(tokens[start:end]) for start, end in pairwise([*starts, len(tokens)]))
    names = {name: None for part in parts for name in _cached_statement(part, CQL).names}
    return Statement("BATCH", Role.WRITE, tuple(names), True, True)


def _names(tokens: Sequence[bytes], syntax: Syntax) -> tuple[Name, ...]:
    return tuple(map(syntax.parts, dict.fromkeys(tokens)))


_cached_scan = lru_cache(2048)(_scan)
_cached_statement = lru_cache(2048)(_statement)
"""Texts that differ only in their values have the same tokens."""
