"""Names SQL and CQL statements by their verb, which is the same from run to run."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rig.faults.wire.request import Role

_QUIET = {"SET", "SHOW", "USE", "RESET", "DEALLOCATE", "DISCARD", "LISTEN", "UNLISTEN", "EMPTY"}
_READS = {
    *("SELECT", "VALUES", "TABLE", "EXPLAIN", "DESCRIBE", "DESC", "DECLARE", "FETCH", "MOVE"),
    *("CLOSE", "LOCK", "UNLOCK", "PREPARE", "BEGIN", "ROLLBACK", "SAVEPOINT", "RELEASE"),
    *("ROLLBACK_TO", "COPY_TO", "XA_START", "XA_END", "XA_RECOVER"),
}
_COMMITS = {"COMMIT", "PREPARE_TRANSACTION", "COMMIT_PREPARED", "XA_PREPARE", "XA_COMMIT"}
_PHRASES = {*_COMMITS, "ROLLBACK_PREPARED", "ROLLBACK_TO"}
_SYNONYMS = {"END": "COMMIT", "ABORT": "ROLLBACK", "START": "BEGIN", "XA_BEGIN": "XA_START"}
ENDS_TRANSACTION = {"COMMIT", "ROLLBACK", "PREPARE_TRANSACTION"}
CONTENDED = {"INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE", "COMMIT", "PREPARE_TRANSACTION"}
"""What can lose to another transaction. Settling one that is prepared cannot."""

_COMMENT = rb"--[^\n]*+|/\*.*?(?:\*/|\Z)"
_ESCAPED = rb"'(?:[^'\\]++|\\.)*+'?"
_WORDS = re.compile(rb"[\s(]*+([A-Za-z]{1,20})(?:\s++([A-Za-z]{1,20}))?")
_INNER_WRITE = re.compile(rb"[()]\s*+(INSERT|UPDATE|DELETE|MERGE)\b", re.IGNORECASE)
_FROM_CLIENT = re.compile(rb"\bFROM\s+STDIN\b", re.IGNORECASE)
_TO_CLIENT = re.compile(rb"\bTO\s+STDOUT\b", re.IGNORECASE)

# Each matches the text in which a semicolon or a keyword means nothing.
STANDARD = re.compile(
    _COMMENT + rb"|\b[Ee]" + _ESCAPED + rb"""|'[^']*+'?|"[^"]*+"?|\B(\$\w*+\$).*?(?:\1|\Z)""",
    re.DOTALL,
)
BACKSLASHED = re.compile(
    _COMMENT + rb"|#[^\n]*+|" + _ESCAPED + rb"""|"(?:[^"\\]++|\\.)*+"?|`[^`]*+`?""", re.DOTALL
)


class Statement(NamedTuple):
    verb: str
    role: Role
    reads_client: bool = False
    """Whether the client goes on to stream rows to it."""


def statements(text: bytes, quoting: re.Pattern[bytes] = STANDARD) -> list[Statement]:
    """Name each statement of `text`. An unknown verb is taken for a write."""
    head = _WORDS.match(text)
    # Most texts are one plain statement, and may be megabytes of values that need no scanning.
    if not head or head[1].upper() in (b"WITH", b"COPY") or text.find(b";", 0, -1) >= 0:
        return list(_split(quoting.sub(b" ", text))) or [_statement("EMPTY")]
    return [_statement(_verb(head))]


def weightiest(found: list[Statement]) -> Statement:
    """Return the statement that gives its name to a request of several."""
    return found[0] if len(found) == 1 else max(found, key=lambda statement: statement.role)


def _split(bare: bytes) -> Iterator[Statement]:
    for text in bare.split(b";"):
        if not (head := _WORDS.match(text)):
            continue
        verb = _verb(head)
        if verb == "WITH":
            verb = inner[1].decode().upper() if (inner := _INNER_WRITE.search(text)) else "SELECT"
        elif verb == "COPY" and _TO_CLIENT.search(text):
            verb = "COPY_TO"
        yield _statement(verb, verb == "COPY" and bool(_FROM_CLIENT.search(text)))


def _verb(head: re.Match[bytes]) -> str:
    verb = head[1].decode().upper()
    if head[2]:
        phrase = f"{verb}_{head[2].decode().upper()}"
        if verb == "XA" or phrase in _PHRASES:
            verb = phrase
    return _SYNONYMS.get(verb, verb)


def _statement(verb: str, reads_client: bool = False) -> Statement:
    if verb in _QUIET:
        return Statement(verb, Role.BACKGROUND)
    if verb in _READS:
        return Statement(verb, Role.READ)
    return Statement(verb, Role.COMMIT if verb in _COMMITS else Role.WRITE, reads_client)
