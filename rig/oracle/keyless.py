"""The comparisons that go beyond identities: of rows that have no key, and of their order."""

from collections import Counter
from collections.abc import Iterable, Sequence

from rig.oracle.equality import Reading
from rig.oracle.findings import DEFECTS, EXAMPLES, Comparison, Example
from rig.oracle.rows import Row


def compare_multisets(
    expected: Iterable[Row], observed: Iterable[Row], ignore: Sequence[str] = ()
) -> Comparison:
    """A row is its own identity, and must come exactly as often as it is expected."""
    reading = Reading((), ignore, remembers=False)
    wanted = Counter(reading(row).content for row in expected)
    seen = Counter(reading(row).content for row in observed)
    defects = dict.fromkeys(DEFECTS, 0)
    examples: dict[str, list[Example]] = {name: [] for name in DEFECTS}
    for content in [*(wanted - seen), *(seen - wanted)]:
        copies, text = seen[content], content.decode()
        is_expected = content in wanted
        name = "missing" if copies < wanted[content] else "duplicate" if is_expected else "foreign"
        defects[name] += 1
        if len(examples[name]) < EXAMPLES:
            shown = [] if name == "missing" else [text]
            examples[name].append(Example(text, text if is_expected else None, shown, copies))
    return Comparison(wanted.total(), seen.total(), defects, examples)


def out_of_order(
    expected: Iterable[Row], observed: Iterable[Row], reading: Reading, by: Sequence[str]
) -> list[str]:
    """Describe each row that first appears after a later one with the same values in `by`."""
    places: dict[bytes, int] = {}
    for row in expected:
        places.setdefault(reading(row).identity, len(places))
    grouping = Reading(by, remembers=False)
    newest: dict[bytes, tuple[int, bytes]] = {}
    late = []
    for row in observed:
        identity, content = reading(row)
        if (place := places.pop(identity, None)) is None:
            continue
        group = grouping(row).identity if by else b""
        if (ahead := newest.get(group)) and ahead[0] > place:
            late.append(f"{content.decode()} came after {ahead[1].decode()}")
        else:
            newest[group] = place, content
    return late
