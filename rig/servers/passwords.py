"""Makes throwaway passwords, and takes passwords out of text however they are quoted.

A password such as `postgres` or `test` is also an ordinary word. Removing it everywhere would
garble the text, and show what the password is. So such a one goes only where a password belongs.
"""

import html
import json
import re
import secrets
from collections.abc import Collection, Iterable
from functools import lru_cache
from urllib.parse import unquote, unquote_plus

HIDDEN = "***"

# Any process can tell a throwaway by its form, which also satisfies servers' password policies.
_THROWAWAY_PREFIX = "Rig_pw_"
_THROWAWAY = re.compile(f"{_THROWAWAY_PREFIX}[0-9a-f]+")
# URLs are searched, not parsed, since errors are likeliest to quote the malformed ones.
_IN_URL = re.compile(
    r"^(?:[^:/@]*://)?[^:/@]*:(?!//)(.+)@"
    r"|://[^:/@]*:([^/?@]+)@"
    r"|(?i:passw(?:or)?d)\s*=\s*(?:'((?:\\.|[^'\\])+)'|([^&\s]+))"
)
_QUOTE = r"""(?:\\*["']|&quot;|&\#\w+;)"""
_LEADS_TO_PASSWORD = re.compile(
    rf"""(?: ://[^\s/@:]*:
           | (?:pass(?:w(?:or)?d)?|pwd|secret(?:_?access)?(?:_?key)?|auth|token)
             {_QUOTE}? \s* (?:=>?|:) \s* (?:b?{_QUOTE})?
           | (?:password|identified\ by) \s+ {_QUOTE}
           | --password \s+
           | \s-p
         )\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_LONGEST_LEAD = 100
_BYTE_FORMS = ("%{:02x}", "%25{:02x}", "\\x{:02x}", "\\{:03o}")
_MORE_SPELLINGS = {"'": ("''", "'\"'\"'", "'\\''", "&apos;"), '"': ('""',), " ": ("+",)}


def throwaway_password() -> str:
    return _THROWAWAY_PREFIX + secrets.token_hex(12)


def is_throwaway(password: str) -> bool:
    return bool(_THROWAWAY.fullmatch(password))


def passwords_in(url: str) -> set[str]:
    """The passwords in a URL or a DSN, both as written and as decoded."""
    found = (_IN_URL.match(url, start) for start in range(len(url)))
    written = {text for match in found if match for text in match.groups() if text}
    return {*written, *map(unquote, written), *map(unquote_plus, written)}


def redact(
    text: str,
    urls: Iterable[str] = (),
    passwords: Iterable[str] = (),
    ordinary: Collection[str] = (),
) -> str:
    """Remove throwaway passwords, those of `urls`, and `passwords`.

    `ordinary` holds more words that the text may well contain for other reasons.
    """
    for password in _prepare(frozenset(urls), frozenset(passwords), frozenset(ordinary)):
        text = password.remove_from(text)
    return _THROWAWAY.sub(HIDDEN, text)


@lru_cache(maxsize=16)
def _prepare(
    urls: frozenset[str], passwords: frozenset[str], ordinary: frozenset[str]
) -> list[_Password]:
    known, words, users = set(passwords) - {""}, {"password", *ordinary}, set()
    for url in urls:
        known |= passwords_in(url)
        # The scheme, user, host and database are all printed in the open.
        public = re.sub(r"(://[^:/@]*):.*@|\?.*", r"\1@", url) if "://" in url else ""
        words |= set(re.split(r"[:/@]", public))
        users |= set(re.findall(r"://([^:/@]+):", url))
    longest_first = sorted(known, key=lambda password: (-len(password), password))
    return [_Password(password, words, users) for password in longest_first]


class _Password:
    def __init__(self, password: str, ordinary: Collection[str], users: Collection[str]) -> None:
        self._password = password
        self._pattern = re.compile("".join(map(_spellings, password)))
        self._is_word = password.isascii() and (password.isalpha() or password.isdigit())
        self._is_ordinary = password in ordinary or len(password) < (8 if self._is_word else 5)
        names = "|".join(map(re.escape, users)) or "(?!)"
        self._follows_user = re.compile(rf"(?<![\w-])(?:{names})(?::|{_QUOTE}, *{_QUOTE})\Z")

    def remove_from(self, text: str) -> str:
        text = self._pattern.sub(self._replacement, text)
        return self._remove_pieces(text) if "..." in text else text

    def _replacement(self, found: re.Match[str]) -> str:
        if not (self._is_word or self._is_ordinary):
            return HIDDEN
        before = found.string[max(0, found.start() - _LONGEST_LEAD) : found.start()]
        after = found.string[found.end() : found.end() + 1]
        if after.isalnum() or after == "_":
            return found[0]
        if _LEADS_TO_PASSWORD.search(before) or self._follows_user.search(before):
            return HIDDEN
        # A letter may also end an escape, as in `\n`.
        inside_a_word = re.search(r"(?<!\\)\w\Z", before)
        return found[0] if self._is_ordinary or inside_a_word else HIDDEN

    def _remove_pieces(self, text: str) -> str:
        """Remove what is left where an ellipsis has cut the password short, as pytest's does."""
        for length in range(len(self._password) - 1, 2, -1):
            start, end = self._password[:length], self._password[-length:]
            # A short piece could be anything, unless it stands where a URL has its password.
            colon, at = (":", "@") if length < 6 or self._is_ordinary else ("", "")
            text = text.replace(f"{colon}{start}...", f"{colon}{HIDDEN}...")
            text = text.replace(f"...{end}{at}", f"...{HIDDEN}{at}")
        return text


def _spellings(character: str) -> str:
    """A pattern for one character, as repr, JSON, URLs, HTML, SQL and shells write it."""
    if character.isascii() and character.isalnum():
        return character
    code, encoded = ord(character), character.encode(errors="surrogateescape")
    spellings = {
        character,
        json.dumps(character)[1:-1],
        ascii(character)[1:-1],
        html.escape(character),
        encoded.decode("latin-1"),
        encoded.decode("ascii", errors="surrogateescape"),
        *(f"\\{character}", f"\\u{code:04x}", f"&#{code};", f"&#x{code:x};"),
        *("".join(map(form.format, encoded)) for form in _BYTE_FORMS),
        *_MORE_SPELLINGS.get(character, ()),
    }
    # The longest comes first, so that all of a last character goes.
    ordered = sorted(spellings, key=lambda text: (-len(text), text))
    # Each further level of quoting doubles the backslashes.
    patterns = (r"\\{1,8}".join(map(re.escape, re.split(r"\\+", text))) for text in ordered)
    return f"(?i:{'|'.join(dict.fromkeys(patterns))})"
