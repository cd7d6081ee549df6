"""Reads a cell as the type that the other side gives its column.

Writers spell floats, booleans and times in many ways. Each function gives SQL that turns those
spellings into DuckDB's, and leaves alone any text that a cast would round or cut.
"""

from collections.abc import Collection

_NUMBER = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?"
_DATE = r"\d{4}-\d\d-\d\d"
_CLOCK = r"([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,DIGITS}0*)?)?"
_ZONE = r"(Z|[-+]\d\d(:?\d\d)?)"
_TIMES = [
    # The pattern, and the types that hold microseconds and nanoseconds.
    (f"{_DATE}([ T]{_CLOCK})?", "TIMESTAMP", "TIMESTAMP_NS"),
    (f"{_DATE}[ T]{_CLOCK}{_ZONE}", "TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS"),
    (_CLOCK, "TIME", "TIME_NS"),
]


def read_as(kinds: Collection[str | None], value: str, is_json: bool) -> str:
    """`kinds` are the SQL types that the column has in the files that give it one."""
    if "FLOAT" in kinds or "DOUBLE" in kinds:
        return _float(value, "FLOAT" if "FLOAT" in kinds else "DOUBLE", is_json)
    if "BOOLEAN" in kinds and not is_json:
        return f"""CASE WHEN lower({value}) IN ('true', 't', '1') THEN 'true'
            WHEN lower({value}) IN ('false', 'f', '0') THEN 'false' ELSE {value} END"""
    for pattern, micros, nanos in _TIMES:
        if micros in kinds or nanos in kinds:
            return _time(value, pattern, {6: micros, 9: nanos}, '"' if is_json else "")
    return value


def _float(value: str, kind: str, is_json: bool) -> str:
    """A number is the nearest float only if it has the very digits that the float is written in."""
    nearest = f"try_cast({value} AS {kind})"
    spellings = [f"{nearest}::VARCHAR", f"printf('%.17g', {nearest})"]
    if kind == "FLOAT":
        spellings += [f"{nearest}::DOUBLE::VARCHAR", f"printf('%.9g', {nearest})"]
    same_digits = " OR ".join(f"{_digits(value)} = {_digits(text)}" for text in spellings)
    words = f"""WHEN lower({value}) = 'nan' THEN 'NaN'
        WHEN lower({value}) IN ('inf', 'infinity') THEN 'Infinity'
        WHEN lower({value}) IN ('-inf', '-infinity') THEN '-Infinity'"""
    return f"""CASE {"" if is_json else words}
        WHEN {value} = {nearest}::VARCHAR AND {value} != '-0.0' THEN {value}
        WHEN regexp_full_match({value}, '{_NUMBER}') AND ({same_digits})
            THEN if({nearest} = 0, '0.0', {nearest}::VARCHAR)
        ELSE {value} END"""


def _digits(number: str) -> str:
    return f"trim(replace(split_part(lower({number}), 'e', 1), '.', ''), '-0')"


def _time(value: str, pattern: str, types: dict[int, str], quote: str) -> str:
    cases = (
        f"""WHEN regexp_full_match({value}, '{quote}{pattern.replace("DIGITS", str(n))}{quote}')
            THEN '{quote}' || try_cast(trim({value}, '"') AS {kind})::VARCHAR || '{quote}'"""
        for n, kind in types.items()
    )
    return f"coalesce(CASE {' '.join(cases)} END, {value})"
