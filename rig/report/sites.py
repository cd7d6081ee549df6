"""The table of sites against faults, arranged for a reader."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rig.qualify.record.history import Cell, Status, Uncovered

SIGNS = {
    Status.DONE: "●",
    Status.COVERED: "○",
    Status.NOT_REACHED: "!",
    Status.LEFT_OUT: "\N{EN DASH}",
    Status.OTHER_SHARD: "\N{EN DASH}",
    Status.NOT_APPLICABLE: "·",
}


@dataclass(frozen=True)
class Table:
    title: str
    families: list[str]
    rows: dict[str, dict[str, list[Cell]]]
    """By place and family. A family of pairs has a cell for each lead-in."""


def tables(cells: Sequence[Cell]) -> list[Table]:
    groups: dict[str, list[Cell]] = {"Sites": [], "Windows": [], "Servers and processes": []}
    for cell in cells:
        title = "Windows" if ".." in cell.place else "Sites" if "." in cell.place else None
        groups[title or "Servers and processes"].append(cell)
    return [_table(title, own) for title, own in groups.items() if own]


def _table(title: str, cells: list[Cell]) -> Table:
    rows: dict[str, dict[str, list[Cell]]] = {}
    for cell in cells:
        rows.setdefault(cell.place, {}).setdefault(cell.family, []).append(cell)
    return Table(title, list(dict.fromkeys(cell.family for cell in cells)), rows)


def by_places(gap: Uncovered) -> dict[tuple[str, ...], list[str]]:
    """The families of a gap, grouped by the places at which they were left out."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for family, places in gap.aims.items():
        groups.setdefault(tuple(places), []).append(family)
    return groups


def totals(cells: Sequence[Cell]) -> str:
    windows = {cell.place for cell in cells if ".." in cell.place}
    sites = {cell.place for cell in cells if "." in cell.place} - windows
    counts = Counter(cell.status for cell in cells)
    cases = len(cells) - counts[Status.NOT_APPLICABLE]
    left = counts[Status.LEFT_OUT] + counts[Status.OTHER_SHARD]
    return (
        f"{len(sites)} sites and {len(windows)} windows give {cases} cases, and "
        f"{cases - counts[Status.COVERED]} after pruning: {counts[Status.DONE]} done, "
        f"{counts[Status.NOT_REACHED]} not reached, {left} left out"
    )
