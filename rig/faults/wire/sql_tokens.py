"""Cuts SQL and CQL into tokens, without their values.

A parser would read every value of a statement that has megabytes of them, and would give up on
syntax that it does not know. Naming a statement needs neither the values nor the whole grammar.
"""

import re
from dataclasses import dataclass

VALUE = b""
"""The token that stands for a literal or a parameter, or for a list of them."""

_PLAIN_STRING = rb"'(?:[^']++|'')*+'?"
_ESCAPED_STRING = rb"'(?:[^'\\]++|\\.|'')*+'?"
_BLOCK_COMMENT = rb"/\*.*?(?:\*/|\Z)"
_NESTING_COMMENT = rb"/\*(?:[^*/]++|/\*.*?\*/|\*(?!/)|/)*+(?:\*/)?"
_WORD = rb"[A-Za-z_\x80-\xff][\w$\x80-\xff]*+"
_DOUBLE_QUOTED = rb'"(?:[^"]++|"")*+"'
_NAME_PART = re.compile(rb'"((?:[^"]|"")*)"|`((?:[^`]|``)*)`|([^\s.]+)')
_NAME_START = re.compile(rb'[A-Za-z_\x80-\xff]|["`].')


@dataclass(frozen=True, slots=True, eq=False)
class Syntax:
    """How one language writes comments, strings and names."""

    token: re.Pattern[bytes]
    insert_head: re.Pattern[bytes]
    """Matches an INSERT as far as its table."""
    keeps_case: bool
    """Whether a name without quotes is still sensitive to case."""

    def tokens(self, text: bytes) -> list[bytes]:
        """Return the tokens of `text`. The last is always a semicolon."""
        found = [token for _, token in self.token.findall(text)]
        # The end of the text matches as an empty token, and twice if a gap comes before it.
        while found and found[-1] == VALUE:
            found.pop()
        return [*found, b";"]

    def semicolons(self, text: bytes) -> list[int]:
        """Return the offset after each semicolon that is a token."""
        return [match.end() for match in self.token.finditer(text) if match[2] == b";"]

    def parts(self, name: bytes) -> tuple[str, ...]:
        """Split a name at its dots, and spell each part as the server does."""
        return tuple(
            (quoted or ticked or (bare if self.keeps_case else bare.lower())).decode(
                errors="replace"
            )
            for quoted, ticked, bare in _NAME_PART.findall(name)
        )


def is_name(token: bytes) -> bool:
    return bool(_NAME_START.match(token))


def _syntax(comment: bytes, string: bytes, quoted: bytes, keeps_case: bool = False) -> Syntax:
    gap = rb"(?:\s++|%b)*+" % comment
    part = rb"(?:%b|%b)" % (_WORD, quoted)
    name = rb"%b(?:\s*+\.\s*+%b)*+" % (part, part)
    value = rb"(?:%b|-?\d[\w.]*+|\$\d++|\?|(?i:null|true|false)\b)(?:::%b)?+" % (string, name)
    values = rb"%b(?:\s*+(?:,|\)\s*+,\s*+\()\s*+%b)*+" % (value, value)
    dollar_quoted = rb"(\$\w*+\$).*?(?:\1|\Z)"
    token = rb"%b(?:%b|%b|(%b|@++[\w.$]*+|::|.)|\Z)" % (gap, values, dollar_quoted, name)
    head = rb"%b(?i:INSERT|REPLACE)\b(?:%b(?!(?i:VALUES?)\b)%b){1,5}+" % (gap, gap, name)
    return Syntax(re.compile(token, re.DOTALL), re.compile(head, re.DOTALL), keeps_case)


POSTGRES = _syntax(
    comment=rb"--[^\n]*+|" + _NESTING_COMMENT,
    string=rb"[Ee]%b|[BbXxNn]?%b" % (_ESCAPED_STRING, _PLAIN_STRING),
    quoted=_DOUBLE_QUOTED,
)
MYSQL = _syntax(
    # The server runs what is inside /*! and */, so only those marks are passed over.
    comment=rb"(?:--(?!\S)|#)[^\n]*+|/\*M?!\d*+|\*/(?!\*)|" + _BLOCK_COMMENT,
    string=rb'(?:[BbXxNn]|_\w++)?%b|"(?:[^"\\]++|\\.|"")*+"?' % _ESCAPED_STRING,
    quoted=rb"`(?:[^`]++|``)*+`",
    keeps_case=True,
)
CQL = _syntax(
    comment=rb"(?:--|//)[^\n]*+|" + _BLOCK_COMMENT, string=_PLAIN_STRING, quoted=_DOUBLE_QUOTED
)
