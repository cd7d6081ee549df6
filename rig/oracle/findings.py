"""What a comparison found."""

from dataclasses import dataclass, field

DEFECTS = {
    "foreign": "observed, not expected",
    "missing": "expected, never observed",
    "conflicting": "observed with more than one distinct value",
    "incorrect": "observed with one value, which is wrong",
    "duplicate": "observed more than once, right each time",
}
"""Each identity falls in the first class that fits."""

EXAMPLES = 5
"""How many identities of each class are kept as examples."""


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey or hide."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


@dataclass(frozen=True, slots=True)
class Example:
    """One defective identity. Rows are JSON text, so that no value is rounded on its way here."""

    identity: str
    expected: str | None
    observed: list[str]
    """A few of its distinct observed rows."""
    copies: int
    """How many rows were observed with this identity."""

    def __str__(self) -> str:
        if not self.observed:
            return f"expected {self.expected}"
        seen = " and ".join(self.observed) + (f" ({self.copies} rows)" if self.copies > 1 else "")
        if self.expected is None or self.observed == [self.expected]:
            return f"observed {seen}"
        return f"expected {self.expected}, observed {seen}"


@dataclass(frozen=True, slots=True)
class Comparison:
    expected_rows: int
    observed_rows: int
    defects: dict[str, int]
    """The number of identities in each of the five classes."""
    examples: dict[str, list[Example]]
    differing: list[str] = field(default_factory=list)
    """The columns in which some observed value is wrong."""
    overcounted: int = 0
    """The conflicting and incorrect identities whose only fault is a sum that is too high."""
    notes: list[str] = field(default_factory=list)
    """Likely causes that lie in how the rows were saved."""

    @property
    def exact(self) -> bool:
        return not any(self.defects.values())

    def __str__(self) -> str:
        lines = [f"{self.expected_rows:,} rows expected, {self.observed_rows:,} observed"]
        for name, count in self.defects.items():
            if count:
                lines.append(f"{count:,} {name} ({DEFECTS[name]})")
                lines += [f"  {example}" for example in self.examples[name]]
        if self.differing:
            lines.append(f"Columns that differ: {', '.join(self.differing)}")
        return printable("\n".join(lines + self.notes))
