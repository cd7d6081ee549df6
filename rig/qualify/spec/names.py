"""Messages for a name that is nearly right."""

import difflib
from collections.abc import Iterable


def nearest(name: str, choices: Iterable[str], likeness: float = 0) -> str | None:
    return next(iter(difflib.get_close_matches(name, sorted(choices), 1, likeness)), None)
