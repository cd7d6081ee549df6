"""The five-way comparison: exact, over whole values, and out of core."""

import os
from collections.abc import Callable, Mapping, Sequence

from rig.oracle.findings import Comparison
from rig.oracle.rows import BadInput, Rows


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
    from rig.oracle.classify import Classifier, reading
    from rig.oracle.columns import pair
    from rig.oracle.database import scratch_database
    from rig.oracle.tables import OTHER_FIELDS, match, open_table

    key = [key] if isinstance(key, str) else list(dict.fromkeys(key))
    ignore = [ignore] if isinstance(ignore, str) else ignore
    if not key:
        raise BadInput("Name at least one key column.")

    with scratch_database(progress) as database:
        tables = []
        for side, rows in (("expected", expected), ("observed", observed)):
            is_file = isinstance(rows, str | os.PathLike)
            with reading(str(rows) if is_file else side):
                table = open_table(database, rows, side, key)
            names = [name for name in table.names if name != OTHER_FIELDS]
            absent = [name for name in key if not match(name, names)]
            # A pipeline that writes rows with no key is at fault. A file is likelier the wrong one.
            if absent and names and (is_file or side == "expected"):
                raise BadInput(
                    f"{table.label} has no column {absent[0]!r}. "
                    f"Its columns are: {', '.join(names)[:500]}."
                )
            tables.append(table)
        left, right = tables
        classifier = Classifier(database, left, right, pair(left, right, key, ignore))
        return classifier.classify(sums, may_lack or {})
