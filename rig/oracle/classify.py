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
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

from rig.oracle.columns import Pairing
from rig.oracle.database import Database, reading
from rig.oracle.equality import folded
from rig.oracle.findings import DEFECTS, EXAMPLES, Comparison, Example
from rig.oracle.formats.json_lines import OTHER_FIELDS
from rig.oracle.rows import BadInput
from rig.oracle.tables import Side

_BUCKETS = 8192
_SMALL_BYTES = 2**20
_VARIANTS = 3  # Distinct rows of an identity in an example.
_SHOWN = 500  # Characters of a value in an example.
_AS_WRITTEN = "Values are compared as they are written."
# A join that spills gets threads by the number of rows that DuckDB expects to probe it with. For
# a text file it guesses a few dozen, and would use one thread.
_NO_ROWS_THAT_SEEM_MANY = "SELECT false AS broken FROM range(1000000) t(n) WHERE sqrt(n) < 0"


def _list(*parts: Iterable[str]) -> str:
    return ", ".join(item for part in parts for item in part)


class Classifier:
    def __init__(self, database: Database, expected: Side, observed: Side, pairing: Pairing):
        self._database, self._expected, self._observed = database, expected, observed
        self._keys, self._values, self._notes = pairing.keys, pairing.values, pairing.notes
        self._k = [f"k{n}" for n in range(len(self._keys))]
        self._e = [f"e{n}" for n in range(len(self._values))]
        self._o = [f"o{n}" for n in range(len(self._values))]
        self._key = _list(self._k)
        columns = [*self._keys, *self._values]
        self._define("expected", expected, [c.expected for c in columns], self._k + self._e)
        self._define("observed", observed, [c.observed for c in columns], self._k + self._o)

    def _define(self, name: str, side: Side, values: list[list[str]], aliases: list[str]) -> None:
        """Make a relation of a side's rows. `values` has each column's SQL for each table."""
        # Each query of a view plans its reading anew, which costs more than a small copy.
        relation = "TABLE" if side.size < _SMALL_BYTES else "VIEW"
        with reading(side.label):
            rows = " UNION ALL ".join(
                f"SELECT broken, {_list(value[n] for value in values)} FROM {table.source()}"
                for n, table in enumerate(side.tables)
            )
            names = _list(["broken"], aliases)
            self._database.query(f"CREATE OR REPLACE {relation} {name} ({names}) AS {rows}")

    def _expected_keys(self) -> str:
        """A source of the expected keys, as quick as their format allows."""
        [table, *others] = self._expected.tables
        source = table.key_source([column.compared_as for column in self._keys])
        if others or not source or self._expected.size < _SMALL_BYTES:
            return "expected"
        return (
            f"(SELECT {_list(c.expected[0] for c in self._keys)} FROM {source}) keys({self._key})"
        )

    def _rows_in_overfull_buckets(self) -> str:
        """A query of the observed rows whose keys hash to those buckets."""
        condition = f"hash({{}}) % {_BUCKETS} IN (FROM overfull)"
        [table, *others] = self._observed.tables
        source = table.source_where(
            [column.compared_as for column in self._keys],
            condition.format(_list(column.observed[0] for column in self._keys)),
        )
        if others or not source or self._observed.size < _SMALL_BYTES:
            return f"FROM observed WHERE {condition.format(self._key)}"
        values = _list(column.observed[0] for column in [*self._keys, *self._values])
        return f"FROM (SELECT broken, {values} FROM {source}) t(broken, {_list(self._k, self._o)})"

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
        wrong_value = bool(defects["conflicting"] or defects["incorrect"])
        differing, notes = self._differences(wrong_value) if any(defects.values()) else ([], [])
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
            f"""CREATE OR REPLACE TEMP TABLE buckets AS
                SELECT h % {_BUCKETS} AS bucket, sum(copies) AS size, count(*) AS hashes
                FROM (
                    SELECT hash({self._key}) AS h, count(*) AS copies
                    FROM {self._expected_keys()} GROUP BY h
                )
                GROUP BY bucket;
                SELECT coalesce(sum(size), 0), coalesce(sum(hashes), 0) FROM buckets""",
        )
        if hashes < rows:
            self._refuse_broken_expected("SELECT count(*) FROM expected WHERE broken")
            for identity, copies in self._database.step(
                "Looking for a repeated key",
                f"""SELECT {self._cells()}, count(*) FROM expected GROUP BY {self._key}
                    HAVING count(*) > 1 ORDER BY {self._key} LIMIT 1""",
            ):
                raise BadInput(
                    f"The key must be unique in {label}, but {copies} rows have "
                    f"{self._row(identity)}. Name more key columns, or remove the repeats."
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
        keys = [f"coalesce(o.{k}, e.{k}) AS {k}" for k in self._k]
        unless_good = (
            f"CASE WHEN NOT good THEN {c} END AS {c}" for c in self._k + self._e + self._o
        )
        # `good` has a query of its own, or DuckDB would copy it into each column that uses it.
        self._database.step(
            "Comparing",
            f"""CREATE OR REPLACE TEMP TABLE joined AS
                SELECT *, count(*) AS copies FROM (
                    SELECT seen, wanted, broken, good, hash({self._key}) % {_BUCKETS} AS bucket,
                        {_list(unless_good)}
                    FROM (
                        SELECT o.broken IS NOT NULL AS seen, e.broken IS NOT NULL AS wanted,
                            coalesce(o.broken, e.broken) AS broken,
                            {" AND ".join(["seen", "wanted", "NOT e.broken", *same])} AS good,
                            {_list(keys, self._e, self._o)}
                        FROM (FROM observed UNION ALL BY NAME {_NO_ROWS_THAT_SEEM_MANY}) o
                        FULL JOIN expected e
                        ON {self._same_key("o", "e")} AND o.broken = e.broken
                    )
                ) GROUP BY ALL;
                CREATE OR REPLACE VIEW wrong AS
                SELECT *, rowid AS place FROM joined WHERE NOT good AND NOT broken""",
        )

    def _find_repeats(self) -> None:
        """Make `repeats`: the distinct rows of each identity that may be there more than once."""
        # An expected row comes out of the join once, unless several observed rows have its key.
        [(any_repeats,)] = self._database.query("""
            CREATE OR REPLACE TEMP TABLE overfull AS
                SELECT bucket FROM joined JOIN buckets USING (bucket) WHERE wanted
                GROUP BY bucket, size HAVING sum(copies) > size;
            SELECT count(*) > 0 FROM overfull""")
        self._database.step(
            "Finding repeated rows",
            f"""CREATE OR REPLACE TEMP TABLE suspects AS
                SELECT {_list(self._k, self._o)} FROM ({self._rows_in_overfull_buckets()})
                WHERE {any_repeats} AND NOT broken;
                CREATE OR REPLACE TEMP TABLE repeats AS
                SELECT *, count(*) AS copies FROM suspects WHERE hash({self._key}) IN (
                    SELECT hash({self._key}) AS h FROM suspects GROUP BY h HAVING count(*) > 1
                ) GROUP BY ALL;
                DROP TABLE suspects""",
        )

    def _name_defects(self, sums: Sequence[str], may_lack: Mapping[str, int]) -> None:
        """Make `defects`: each defective identity with its class."""
        no_less = [
            f"{_greater(o, e)} OR {same}" if folded(column.name) in map(folded, sums) else same
            for column, e, o in zip(self._values, self._e, self._o, strict=True)
            for same in [f"{e} IS NOT DISTINCT FROM {o}"]
        ]
        excused = [
            f"{k}::VARCHAR IS NOT DISTINCT FROM '{value:d}'"
            for column, k in zip(self._keys, self._k, strict=True)
            for name, value in may_lack.items()
            if folded(name) == folded(column.name)
        ]
        self._database.step(
            "Classifying",
            f"""CREATE OR REPLACE TEMP TABLE defects AS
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
            f"""(FROM {table} WHERE place IN (
                SELECT unnest(min_by(place, row({_list(self._k, self._o)}), {_VARIANTS}))
                FROM {table} r SEMI JOIN chosen c ON {self._same_key("r", "c")}
                GROUP BY {self._key}))"""
            for table in ("wrong", "(SELECT *, rowid AS place FROM repeats)")
        )
        rows = self._database.query(f"""
            SELECT {self._cells()}, min(wanted), list(seen) FROM (
                SELECT {self._key}, if(wanted, {self._cells(self._e)}, NULL) AS wanted,
                    if(seen, {self._cells(self._o)}, NULL) AS seen FROM {wrong}
                UNION SELECT {self._key}, NULL, {self._cells(self._o)} FROM {repeats}
            ) GROUP BY {self._key} ORDER BY {order}""")
        examples = []
        counts = self._database.query(f"SELECT copies FROM chosen ORDER BY {order}")
        for (identity, wanted, seen), (copies,) in zip(rows, counts, strict=True):
            distinct = sorted({self._row(cells) for cells in seen if cells})[:_VARIANTS]
            wanted = distinct[0] if name == "duplicate" else wanted and self._row(wanted)
            examples.append(Example(self._row(identity), wanted, distinct, copies))
        return examples

    def _differences(self, any_wrong_value: bool) -> tuple[list[str], list[str]]:
        """The columns that hold wrong values, and notes on differences of mere form."""
        differing: list[str] = []
        notes = list(self._notes)
        if not any_wrong_value:
            return differing, notes
        places, pairs = [], []
        for n, (column, e, o) in enumerate(zip(self._values, self._e, self._o, strict=True)):
            places.append(f"if({e} IS DISTINCT FROM {o}, {n}, NULL)")
            pairs.append(f"[{column.shown(e)}, {column.shown(o)}]")
        for n, pair in self._database.query(f"""
            SELECT n, [{_list(pairs)}][n + 1] FROM wrong JOIN (
                SELECT n, min(place) AS place FROM (
                    SELECT place, unnest([{_list(places)}]) AS n FROM wrong WHERE wanted AND seen
                ) WHERE n IS NOT NULL GROUP BY n
            ) USING (place) ORDER BY n"""):
            column = self._values[n]
            differing.append(column.name)
            if _loosely(pair[0]) == _loosely(pair[1]):
                wanted, seen = _told_apart(*(text[:_SHOWN] for text in pair))
                notes.append(f"Column {column.name!r} has {wanted} against {seen}. {_AS_WRITTEN}")
        return differing, notes

    def _same_key(self, left: str, right: str) -> str:
        return " AND ".join(f"{left}.{k} IS NOT DISTINCT FROM {right}.{k}" for k in self._k)

    def _cells(self, values: Sequence[str] = ()) -> str:
        """SQL for a list of the key, and these values if any, each as JSON."""
        pairs = zip([*self._keys, *self._values], [*self._k, *values], strict=False)
        return f"[{_list(column.shown(value) for column, value in pairs)}]"

    def _row(self, cells: Sequence[str]) -> str:
        """Such a list as the text of a JSON object, with long values cut short."""
        fields = [
            f"{json.dumps(column.name, ensure_ascii=False)}: "
            + (cell if len(cell) <= _SHOWN else cell[:_SHOWN] + "...")
            for column, cell in zip([*self._keys, *self._values], cells, strict=False)
            if (column.name, cell) != (OTHER_FIELDS, "null")
        ]
        return "{" + ", ".join(fields) + "}"


def _greater(left: str, right: str) -> str:
    """SQL that compares two numbers exactly, as integers of one scale."""
    left, right = f"{left}::VARCHAR", f"{right}::VARCHAR"
    high, low = (
        f"""try_cast(replace(nullif(regexp_extract({one}, '^-?[0-9]*[.]?[0-9]+$'), ''), '.', '')
            || repeat('0', len(split_part({other}, '.', 2))) AS BIGNUM)"""
        for one, other in ((left, right), (right, left))
    )
    return f"coalesce({high} > {low}, false)"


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
    if re.fullmatch(r"[-+]?[0-9]*[.,]?[0-9]+(e[-+]?[0-9]{1,3})?", text):
        return Decimal(text.replace(",", "."))
    return "" if text == "null" else text
