"""Sorts identities into the five classes.

Once the expected keys are known to be unique, one full join sets aside every row that is not
right. Counting its rows in each bucket of key hashes shows where keys are repeated, so a clean
output is read just once, and any other at most twice.
Hashes only ever pick rows for a closer look; every verdict rests on whole values.

In the SQL, key columns are k0, k1..., expected values e0, e1... and observed values o0, o1...
"""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import duckdb

from rig.oracle.columns import Column, Pairing
from rig.oracle.database import Database, literal
from rig.oracle.findings import DEFECTS, EXAMPLES, Comparison, Example
from rig.oracle.rows import BadInput
from rig.oracle.tables import OTHER_FIELDS, Table, folded

_BUCKETS = 8192
_VARIANTS = 3  # Distinct rows of an identity in an example.
_SHOWN = 500  # Characters of a value in an example.
_AS_WRITTEN = "Values are compared as they are written."


def _list(*parts: Iterable[str]) -> str:
    return ", ".join(item for part in parts for item in part)


@contextmanager
def reading(label: str) -> Iterator[None]:
    """Turn DuckDB's complaints about a file into ours."""
    try:
        yield
    except duckdb.Error as error:
        # A damaged Parquet page raises the base class itself.
        if type(error) not in (duckdb.Error, duckdb.InvalidInputException):
            raise
        reason = str(error).splitlines()[0]
        if "state machine" in reason:
            reason = "it mixes line endings. Save it with LF or CRLF throughout."
        elif "maximum_object_size" in reason:
            reason = "a line is over the limit of 16 MB."
        raise BadInput(f"Cannot read {label}: {reason}") from error


class Classifier:
    def __init__(self, database: Database, expected: Table, observed: Table, pairing: Pairing):
        self._database, self._expected, self._observed = database, expected, observed
        self._keys, self._values, self._notes = pairing.keys, pairing.values, pairing.notes
        self._k = [f"k{n}" for n in range(len(self._keys))]
        self._e = [f"e{n}" for n in range(len(self._values))]
        self._o = [f"o{n}" for n in range(len(self._values))]
        self._key = _list(self._k)
        columns = [*self._keys, *self._values]
        for view, table, values, aliases in (
            ("expected", expected, [c.expected for c in columns], self._k + self._e),
            ("observed", observed, [c.observed for c in columns], self._k + self._o),
        ):
            named = [f"{value} AS {alias}" for value, alias in zip(values, aliases, strict=True)]
            database.query(
                f"CREATE VIEW {view} AS SELECT broken, {_list(named)} FROM {table.source()}"
            )

    def classify(self, sums: Sequence[str], may_lack: Mapping[str, int]) -> Comparison:
        with reading(self._expected.label):
            expected_rows = self._count_unique_expected()
        with reading(self._observed.label):
            self._set_aside_wrong_rows()
        self._refuse_broken_expected("SELECT count(*) FROM joined WHERE wanted AND broken")
        with reading(self._observed.label):
            [(observed_rows, flagged, absent)] = self._database.query("""
                SELECT coalesce(sum(copies) FILTER (seen), 0),
                    coalesce(sum(copies) FILTER (broken), 0), count(*) FILTER (NOT seen)
                FROM joined""")
            broken, broken_lines = self._observed.unparseable(flagged)
            self._find_repeats()
        self._name_defects(sums, may_lack)

        defects = dict.fromkeys(DEFECTS, 0)
        defects |= dict(self._database.query("SELECT class, count(*) FROM defects GROUP BY class"))
        examples = {name: self._examples(name) if defects[name] else [] for name in DEFECTS}
        defects["foreign"] += broken
        examples["foreign"][:0] = [Example("unparseable", None, [line], 1) for line in broken_lines]
        del examples["foreign"][EXAMPLES:]
        [(overcounted,)] = self._database.query("SELECT count(*) FROM defects WHERE overcounted")
        observed_rows += broken - flagged
        expected_rows -= absent - defects["missing"]  # Those that it may lack, and does.
        differing, notes = self._differences() if any(defects.values()) else ([], [])
        missing = {_loose_parts(e.identity): e.identity for e in examples["missing"]}
        notes += [
            f"The key {' is not '.join(_told_apart(twin, e.identity))}. {_AS_WRITTEN}"
            for e in examples["foreign"]
            if (twin := missing.get(_loose_parts(e.identity)))
        ][:1]
        return Comparison(
            expected_rows, observed_rows, defects, examples, differing, overcounted, notes
        )

    def _count_unique_expected(self) -> int:
        """Make `buckets`: how many expected rows each holds."""
        label = self._expected.label
        [(rows, hashes)] = self._database.step(
            "Checking the expected keys",
            f"""CREATE TEMP TABLE buckets AS
                SELECT h % {_BUCKETS} AS bucket, sum(copies) AS size, count(*) AS hashes
                FROM (SELECT hash({self._key}) AS h, count(*) AS copies FROM expected GROUP BY h)
                GROUP BY bucket;
                SELECT coalesce(sum(size), 0), coalesce(sum(hashes), 0) FROM buckets""",
        )
        if hashes < rows:
            self._refuse_broken_expected("SELECT count(*) FROM expected WHERE broken")
            for identity, copies in self._database.step(
                "Looking for a repeated key",
                f"""SELECT {self._row()}, count(*) FROM expected GROUP BY {self._key}
                    HAVING count(*) > 1 ORDER BY {self._key} LIMIT 1""",
            ):
                raise BadInput(
                    f"The key must be unique in {label}, but {copies} rows have {identity}. "
                    "Name more key columns, or remove the repeats."
                )
        return int(rows)

    def _refuse_broken_expected(self, count_flagged: str) -> None:
        [(flagged,)] = self._database.query(count_flagged)
        broken, lines = self._expected.unparseable(flagged)
        if broken:
            where = "".join(lines[:1]) or "a line is not JSON"
            raise BadInput(f"Cannot read {self._expected.label}: {where}")

    def _set_aside_wrong_rows(self) -> None:
        """Make `joined`: each distinct row that is not right, and a count of the rest by bucket."""
        same = [f"{e} IS NOT DISTINCT FROM {o}" for e, o in zip(self._e, self._o, strict=True)]
        either = {k: f"coalesce(o.{k}, e.{k})" for k in self._k}
        keys = [f"CASE WHEN NOT good THEN {either[k]} END AS {k}" for k in self._k]
        values = [f"CASE WHEN NOT good THEN {v} END AS {v}" for v in self._e + self._o]
        self._database.step(
            "Comparing",
            f"""CREATE TEMP TABLE joined AS
                SELECT *, count(*) AS copies FROM (
                    SELECT o.broken IS NOT NULL AS seen, e.broken IS NOT NULL AS wanted,
                        coalesce(o.broken, e.broken) AS broken,
                        {" AND ".join(["seen", "wanted", "NOT e.broken", *same])} AS good,
                        hash({_list(either.values())}) % {_BUCKETS} AS bucket,
                        {_list(keys, values)}
                    FROM observed o FULL JOIN expected e
                    ON {self._same_key("o", "e")} AND o.broken = e.broken
                ) GROUP BY ALL;
                CREATE VIEW wrong AS FROM joined WHERE NOT good AND NOT broken""",
        )

    def _find_repeats(self) -> None:
        """Make `repeats`: the distinct rows of each identity that may be there more than once."""
        # An expected row comes out of the join once, unless several observed rows have its key.
        [(any_repeats,)] = self._database.query("""
            CREATE TEMP TABLE overfull AS
                SELECT bucket FROM joined JOIN buckets USING (bucket) WHERE wanted
                GROUP BY bucket, size HAVING sum(copies) > size;
            SELECT count(*) > 0 FROM overfull""")
        self._database.step(
            "Finding repeated rows",
            f"""CREATE TEMP TABLE suspects AS
                SELECT {_list(self._k, self._o)} FROM observed
                WHERE {any_repeats} AND NOT broken
                    AND hash({self._key}) % {_BUCKETS} IN (FROM overfull);
                CREATE TEMP TABLE repeats AS
                SELECT *, count(*) AS copies FROM suspects WHERE hash({self._key}) IN (
                    SELECT hash({self._key}) AS h FROM suspects GROUP BY h HAVING count(*) > 1
                ) GROUP BY ALL;
                DROP TABLE suspects""",
        )

    def _name_defects(self, sums: Sequence[str], may_lack: Mapping[str, int]) -> None:
        """Make `defects`: each defective identity with its class."""
        no_less = [
            f"coalesce(try_cast({o} AS DOUBLE) > try_cast({e} AS DOUBLE), false) OR {same}"
            if column.name in sums
            else same
            for column, e, o in zip(self._values, self._e, self._o, strict=True)
            for same in [f"{e} IS NOT DISTINCT FROM {o}"]
        ]
        excused = [
            f"{k}::VARCHAR IS NOT DISTINCT FROM '{may_lack[column.name]:d}'"
            for column, k in zip(self._keys, self._k, strict=True)
            if column.name in may_lack
        ]
        self._database.step(
            "Classifying",
            f"""CREATE TEMP TABLE defects AS
                SELECT {self._key}, greatest(wrong_rows, all_rows) AS copies,
                    CASE WHEN NOT wanted THEN 'foreign'
                        WHEN NOT seen THEN 'missing'
                        WHEN variants = 0 THEN 'duplicate'
                        WHEN variants > 1 OR all_rows > wrong_rows THEN 'conflicting'
                        ELSE 'incorrect' END AS class,
                    wanted AND seen AND variants > 0 AND high AS overcounted
                FROM (
                    SELECT {self._key}, bool_and(wanted) AS wanted, bool_and(seen) AS seen,
                        bool_and(high) AS high, count(*) FILTER (wrong_rows > 0) AS variants,
                        sum(wrong_rows) AS wrong_rows, sum(all_rows) AS all_rows
                    FROM (
                        SELECT {self._key}, wanted, seen,
                            ({") AND (".join(no_less) or "true"}) AS high,
                            copies * seen::INT AS wrong_rows, 0 AS all_rows FROM wrong
                        UNION ALL SELECT {self._key}, true, true, true, 0, copies FROM repeats
                    ) GROUP BY {self._key}
                )
                WHERE (variants > 0 OR all_rows > 1 OR NOT seen)
                    AND (seen OR NOT ({" AND ".join(excused) or "false"}))""",
        )

    def _examples(self, name: str) -> list[Example]:
        # By length first, so that numbers held as text come in order.
        order = _list(f"strlen({k}::VARCHAR), {k}" for k in self._k)
        self._database.query(f"""CREATE OR REPLACE TEMP TABLE chosen AS
            FROM defects WHERE class = '{name}' ORDER BY {order} LIMIT {EXAMPLES}""")
        # One identity can have millions of rows, and only those that are shown become text.
        wrong, repeats = (
            f"""(SELECT unnest(min(r, {_VARIANTS}), max_depth := 2) FROM {table} r
                SEMI JOIN chosen c ON {self._same_key("r", "c")} GROUP BY {self._key})"""
            for table in ("wrong", "repeats")
        )
        examples = []
        rows = self._database.query(f"""
            SELECT {self._row()}, min(wanted), min(seen, {_VARIANTS}) FROM (
                SELECT {self._key}, CASE WHEN wanted THEN {self._row(self._e)} END AS wanted,
                    CASE WHEN seen THEN {self._row(self._o)} END AS seen FROM {wrong}
                UNION SELECT {self._key}, NULL, {self._row(self._o)} FROM {repeats}
            ) GROUP BY {self._key} ORDER BY {order}""")
        counts = self._database.query(f"SELECT copies FROM chosen ORDER BY {order}")
        for (identity, wanted, seen), (copies,) in zip(rows, counts, strict=True):
            distinct = list(dict.fromkeys(seen or []))
            wanted = distinct[0] if name == "duplicate" else wanted
            examples.append(Example(identity, wanted, distinct, copies))
        return examples

    def _differences(self) -> tuple[list[str], list[str]]:
        """The columns that hold wrong values, and notes on differences of mere form."""
        differing, notes = [], list(self._notes)
        for column, e, o in zip(self._values, self._e, self._o, strict=True):
            for wanted, seen in self._database.query(f"""
                SELECT {column.shown(e)}, {column.shown(o)} FROM wrong
                WHERE wanted AND seen AND {e} IS DISTINCT FROM {o} LIMIT 1"""):
                differing.append(column.name)
                if _loosely(wanted) == _loosely(seen):
                    wanted, seen = _told_apart(wanted[:_SHOWN], seen[:_SHOWN])
                    notes.append(
                        f"Column {column.name!r} has {wanted} against {seen}. {_AS_WRITTEN}"
                    )
        return differing, notes

    def _same_key(self, left: str, right: str) -> str:
        return " AND ".join(f"{left}.{k} IS NOT DISTINCT FROM {right}.{k}" for k in self._k)

    def _row(self, values: Sequence[str] = ()) -> str:
        """SQL for the key, and these values if any, as the text of a JSON object."""
        pairs = zip([*self._keys, *self._values], [*self._k, *values], strict=False)
        return f"'{{' || concat_ws(', ', {_list(_field(*pair) for pair in pairs)}) || '}}'"


def _field(column: Column, value: str) -> str:
    name = literal(json.dumps(column.name, ensure_ascii=False) + ": ")
    shown = column.shown(value)
    cut = f"CASE WHEN len({shown}) > {_SHOWN} THEN {shown}[:{_SHOWN}] || '...' ELSE {shown} END"
    return f"{name} || {value if column.name == OTHER_FIELDS else cut}"


def _told_apart(*texts: str) -> list[str]:
    """Spell out the code points of texts that would look the same, as an accent's two forms do."""
    if len({unicodedata.normalize("NFKC", text) for text in texts}) > 1:
        return list(texts)
    return [text.encode("ascii", "backslashreplace").decode() for text in texts]


def _loose_parts(identity: str) -> tuple[object, ...]:
    return tuple(map(_loosely, re.split(r'": |, "', identity[1:-1])))


def _loosely(shown: str) -> object:
    """What is left of a value without its quoting, padding, case and number format."""
    text = folded(unicodedata.normalize("NFKC", shown.strip('"')))
    try:
        return float(text.replace(",", ".")) if len(text) < 16 else text
    except ValueError:
        return "" if text == "null" else text
