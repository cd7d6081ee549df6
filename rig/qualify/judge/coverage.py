"""The table of sites against faults: merged over shards, and what it means for a verdict."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from rig.qualify.record.history import Cell, Status, Uncovered

_SETTLED = (Status.DONE, Status.COVERED)
_ORDER = list(Status)


def merge(tables: Iterable[Sequence[Cell]], all_shards: bool) -> list[Cell]:
    cells: dict[tuple[str, str, str], Cell] = {}
    for cell in (cell for table in tables for cell in table):
        key = cell.family, cell.place, cell.lead
        cells[key] = min(cells.get(key, cell), cell, key=lambda c: _ORDER.index(c.status))
    for key, cell in cells.items():
        if all_shards and cell.status is Status.OTHER_SHARD:
            cells[key] = replace(cell, status=Status.NOT_REACHED, why="its shard never saw it")
    for _ in range(2):  # A site may be covered by a fuller one, and a window by that site.
        for key, cell in cells.items():
            found = [cells.get((family, place, "")) for family, place in cell.stand_ins]
            if cell.status is Status.NOT_REACHED and found and all(found):
                cells[key] = _stood_in_for(cell, list(filter(None, found)))
    return [replace(cell, stand_ins=[]) for cell in cells.values()]


def _stood_in_for(cell: Cell, stand_ins: list[Cell]) -> Cell:
    """A cell that was not reached is covered by its stand-ins, or left out with them."""
    unsettled = [other for other in stand_ins if other.status not in _SETTLED]
    if not unsettled:
        faults = " and ".join(map(name_of, stand_ins))
        why = f"it did not come again, and {faults} stood in for it"
        return replace(cell, status=Status.COVERED, why=why)
    if all(other.status in (Status.LEFT_OUT, Status.OTHER_SHARD) for other in unsettled):
        return replace(cell, status=unsettled[0].status, why=unsettled[0].why)
    return cell


def doubt(cells: Sequence[Cell], required: Sequence[str], is_narrowed: bool) -> str | None:
    """Why the table is too thin for a PASS."""
    for cell in cells:
        if cell.status is Status.NOT_REACHED and cell.crash:
            return f"The fault {name_of(cell)} did not fire: {cell.why}."
        if cell.status is Status.LEFT_OUT and cell.crash and not is_narrowed:
            return f"The fault {name_of(cell)} was not tried: {cell.why}."
    for family in required:
        own = [cell for cell in cells if cell.family == family]
        if gap := next((c for c in own if c.status in (Status.NOT_REACHED, Status.LEFT_OUT)), None):
            return f"The required fault {name_of(gap)} did not fire: {gap.why}."
        if all(cell.status is Status.NOT_APPLICABLE for cell in own):
            why = f": {own[0].why}" if own else ""
            return f"The required family {family} applies nowhere{why}."
    return None


def uncovered(cells: Sequence[Cell]) -> list[Uncovered]:
    """The gaps, by their reason. A family that applies at no place at all is one too."""
    applies = {cell.family for cell in cells if cell.status is not Status.NOT_APPLICABLE}
    gaps: dict[str, dict[str, list[str]]] = {}
    for cell in cells:
        if cell.status in _SETTLED:
            continue
        is_at_site = "." in cell.place
        applies_elsewhere = not cell.place and cell.family in applies
        if cell.status is Status.NOT_APPLICABLE and (is_at_site or applies_elsewhere):
            continue
        places = gaps.setdefault(cell.why, {}).setdefault(cell.family, [])
        if cell.place and cell.place not in places:
            places.append(cell.place)
    return [Uncovered(", ".join(aims), why, aims) for why, aims in gaps.items()]


def name_of(cell: Cell) -> str:
    name = f"{cell.family}:{cell.place}" if cell.place else cell.family
    return f"{name} after {cell.lead}" if cell.lead else name


def count(cells: Sequence[Cell], *statuses: Status) -> int:
    return sum(cell.status in statuses for cell in cells)
