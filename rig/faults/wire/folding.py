"""Folds the generated parts out of names, so that a site is the same from run to run."""

import re
from collections.abc import Iterable, Mapping

ANYTHING = "*"
_LONGEST = 60
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_TEMPORARY = re.compile(r"(?:(?<=tmp_)|(?<=temp_))(?=[^\W_]{6})[^\W_]+[A-Z\d][^\W_]*")
"""A random ending, which may by chance have too few digits to look generated."""
_WORD = re.compile(r"[^\W_]+")
_GENERATED = re.compile(r"\d{3}|\d\D+\d+\D+\d")
_DIGIT = re.compile(r"\d")
_RESERVED = re.compile(r"[^\w*.:/=$-]|\.(?=\.)|^\.|\.$")
"""What a fault's spelling, or a shell, would take for something else."""
_FOLDED_RUN = re.compile(r"\*(?:[-_.:/]*\*)+")


class Folding:
    """`aliases` replace the names that the rig made up. `values` are texts from the input."""

    def __init__(
        self, aliases: Mapping[str, str] | None = None, values: Iterable[str] = ()
    ) -> None:
        self._aliases = sorted((aliases or {}).items(), key=lambda pair: -len(pair[0]))
        self._values = {word for value in values for word in _WORD.findall(value)}

    def name(self, text: str) -> str:
        """For a table, topic, collection or function. `orders_v2` stays, and `tmp_8271` folds."""
        return self._fold(text, _GENERATED, set())

    def key(self, text: str) -> str:
        """For a key, an object or a path. Every word with a digit folds, as do input values."""
        return self._fold(text, _DIGIT, self._values)

    def _fold(self, text: str, generated: re.Pattern[str], values: set[str]) -> str:
        def word(found: re.Match[str]) -> str:
            return ANYTHING if found[0] in values or generated.search(found[0]) else found[0]

        text = text[:1000]
        for made_up, alias in self._aliases:
            text = text.replace(made_up, alias)
        text = _WORD.sub(word, _TEMPORARY.sub(ANYTHING, _UUID.sub(ANYTHING, text)))
        return _RESERVED.sub("_", _FOLDED_RUN.sub(ANYTHING, text)[:_LONGEST])
