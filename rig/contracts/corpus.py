"""Text that stores and serialisers are known to mangle."""

from itertools import count

from rig.connector import Record

_TEXTS = (
    ("1.25", "1.250", "007", "1e3", "-0", "9007199254740993", "0.1000000000000000055511151231"),
    ("2024-02-29T23:59:59.999999+05:45", "true", "NaN", '{"b": 1,  "a": null}'),
    ("null", "NULL", "None", "\\N"),
    (" padded ", "it's", '"quoted"', "a,b;c|d=e", "back\\slash\\", "100%s_{0}", "'); --", "<b>&"),
    ("tab\there", "two\nlines", "crlf\r\n", "\x1b[31m", "next\x85line\u2028"),
    ("é", "e\u0301", "straße", "日本語", "עברית", "\ufeffmarked"),
    ("🦆",),
    ("nul\x00byte",),
    ("",),
    (None,),
    (None, "follows a null"),
    ("long " * 60, "longer " * 10_000),
)
LOOKALIKE_KEYS = (
    ("key", "KEY", "Key"),
    ("cafe", "café", "cafe\u0301", "strasse", "straße"),
    ("pad", "pad ", " pad"),
    ("1", "01", "1.0"),
    ("a/b", "a_b", "a:b", "a.b", "a%2Fb"),
    ("🦆", "🦉"),
    ("k" * 200 + "1", "k" * 200 + "2"),
)


def awkward_values() -> list[list[Record]]:
    """Batches of one kind each, so that refusing one kind does not excuse a connector the rest."""
    numbers = count()
    return [[Record(f"awkward-{next(numbers)}", text) for text in kind] for kind in _TEXTS]


def lookalike_keys() -> list[list[Record]]:
    numbers = count()
    return [[Record(key, f"own-{next(numbers)}") for key in kind] for kind in LOOKALIKE_KEYS]


def heavy(label: str, kibibytes: int) -> list[Record]:
    """Records of 30 KiB each, which fits common column types, up to about the given total."""
    return [Record(f"{label}-{n}", f"{n:08}." * 3413) for n in range(kibibytes // 30)]
