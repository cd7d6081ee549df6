"""The five-way comparison: exact, over whole values, and out of core."""

import os
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, islice

from rig.oracle.equality import Reading, folded
from rig.oracle.findings import DEFECTS, Comparison
from rig.oracle.rows import BadInput, Row, Rows, as_line

_FEW_ROWS = 10_000


def compare(
    expected: Rows,
    observed: Rows,
    key: str | Sequence[str],
    *,
    ignore: Sequence[str] = (),
    sums: Sequence[str] = (),
    may_lack: Mapping[str, int] | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> Comparison:
    """Put every identity that is not observed exactly as expected into one of five classes.

    `key` names the columns that identify a row, and `ignore` those that are not compared. Errors
    that are only an excess in the `sums` columns are also counted as `overcounted`. Expected rows
    with the key fields of `may_lack` need not be observed. Raises BadInput for rows that cannot
    be compared.
    """
    key = [key] if isinstance(key, str) else list(dict.fromkeys(key))
    ignore = [ignore] if isinstance(ignore, str) else ignore
    may_lack = may_lack or {}
    if not key:
        raise BadInput("Name at least one key column.")
    for name in ignore:
        if folded(name) in map(folded, key):
            raise BadInput(f"{name!r} is a key column, so it cannot be ignored.")

    # Starting DuckDB costs more than reading a few thousand rows, and most outputs are right.
    expected, observed = _gathered(expected), _gathered(observed)
    if isinstance(expected, list) and isinstance(observed, list):
        if progress:
            progress("Comparing", 0)
        if _is_right(expected, observed, key, ignore, may_lack):
            defects = dict.fromkeys(DEFECTS, 0)
            return Comparison(len(observed), len(observed), defects, {name: [] for name in DEFECTS})

    from rig.oracle.classify import Classifier
    from rig.oracle.columns import pair
    from rig.oracle.database import scratch_database
    from rig.oracle.tables import open_side

    with scratch_database(progress) as database:
        left = open_side(database, expected, "expected", key)
        right = open_side(database, observed, "observed", key)
        pairing = pair(left, right, key, ignore)
        while True:
            try:
                return Classifier(database, left, right, pairing).classify(sums, may_lack)
            except BadInput as error:
                if not (left.learn_from(error) or right.learn_from(error)):
                    raise


def _gathered(rows: Rows) -> Rows:
    """The same rows, as a list of lines exactly if they are few and in memory."""
    if isinstance(rows, str | os.PathLike):
        return rows
    remaining = iter(rows)
    head = list(map(as_line, islice(remaining, _FEW_ROWS)))
    return head if len(head) < _FEW_ROWS else chain(head, remaining)


def _is_right(
    expected: list[Row],
    observed: list[Row],
    key: Sequence[str],
    ignore: Sequence[str],
    may_lack: Mapping[str, int],
) -> bool:
    """Whether there is plainly nothing to classify and nothing to refuse."""
    if len(observed) > len(expected) or (len(observed) < len(expected) and not may_lack):
        return False
    reading = Reading(key, ignore)
    wanted, seen = dict(map(reading, expected)), dict(map(reading, observed))
    if len(wanted) < len(expected) or len(seen) < len(observed) or seen.items() - wanted.items():
        return False
    # A row that cannot be parsed has a string for its identity, and one with no key has null in it.
    if any(identity.startswith(b'"') or b"null" in identity for identity in wanted):
        return False
    absent = wanted.keys() - seen.keys()
    if not (excusing := [name for name in may_lack if name in key]):
        return not absent
    excuse = Reading(excusing)
    return all(excuse(wanted[lost]).identity == excuse(may_lack).identity for lost in absent)
