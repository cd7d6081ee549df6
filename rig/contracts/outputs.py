"""Models of what a store must hold, one for each delivery guarantee."""

import dataclasses
import reprlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Any

from rig.connector import Record
from rig.oracle.equality import columns, spelling

_EXAMPLES = 5
_PLAIN = {str, int, bytes, type(None)}
"""The types whose own equality is exact."""
_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 90


class Item(tuple[Hashable, ...]):
    """Any record, made countable. A Record equals the (key, value) row that a driver returns.

    What JSON can hold is equal as the oracle has it. Any other value keeps its own equality.
    """

    record: Any

    @classmethod
    def of(cls, record: Any) -> Item:
        if isinstance(record, Record) and type(record.key) is type(record.value) is str:
            item = cls((record.key, record.value))
        else:
            frozen = _freeze(record, depth=0)
            item = cls(frozen if isinstance(frozen, tuple) else (frozen,))
        item.record = record
        return item


@dataclasses.dataclass(frozen=True, slots=True)
class _Spelt:
    """A boolean or a fraction, which Python would take for an integer of the same value."""

    text: bytes


def _freeze(value: Any, depth: int) -> Hashable:
    """A record has depth 0, and its own fields have depth 1."""
    if type(value) in _PLAIN or isinstance(value, str):
        return value  # type: ignore[no-any-return]
    if isinstance(value, (int, float, Decimal)):
        text = spelling(value, nested=depth > 1)
        return int(text) if text.lstrip(b"-").isdigit() else _Spelt(text)
    if isinstance(value, (list, tuple)):
        return tuple(_freeze(inner, depth + 1) for inner in value)
    if isinstance(value, Mapping):
        is_row = depth == 0 and all(isinstance(name, str) for name in value)
        fields = (columns(value) if is_row else value).items()
        return frozenset((name, _freeze(v, depth + 1)) for name, v in fields if v is not None)
    if isinstance(value, (set, frozenset)):
        return frozenset(_freeze(inner, depth + 1) for inner in value)
    if isinstance(value, (bytearray, memoryview)):
        return bytes(value)
    if dataclasses.is_dataclass(value):
        return _freeze([getattr(value, field.name) for field in dataclasses.fields(value)], depth)
    return value if isinstance(value, Hashable) else _freeze(vars(value), depth)


def tally(records: Iterable[Any]) -> Counter[Item]:
    return Counter(map(Item.of, records))


def show(records: Sequence[Any]) -> str:
    more = f" and {len(records) - _EXAMPLES} more" if len(records) > _EXAMPLES else ""
    return ", ".join(map(_briefly, records[:_EXAMPLES])) + more


def _briefly(record: Any) -> str:
    """With its length, since two long values may differ only in what is left out."""
    text, whole = _brief.repr(record), len(repr(record))
    return text if whole <= len(text) else f"{text} ({whole} characters)"


def plural(number: int, noun: str = "record") -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


class Defects(dict[str, list[Any]]):
    """Offending records, by what is wrong with them."""

    def add(self, what: str, items: Iterable[Item]) -> None:
        if records := [item.record for item in items]:
            self.setdefault(what, []).extend(records)

    def __str__(self) -> str:
        return "; ".join(
            f"{plural(len(records))} {'is' if len(records) == 1 else 'are'} {what}: {show(records)}"
            for what, records in self.items()
        )


def differences(
    least: Counter[Item], most: Counter[Item], seen: Counter[Item], sent: Iterable[Item] = ()
) -> Defects:
    """Compare what was seen with the fewest and the most copies that are allowed."""
    if dict.__eq__(seen, least):  # The usual case, at the speed of C.
        return Defects()
    defects, surplus, sent = Defects(), seen - most, set(sent)
    defects.add("missing", least - seen)
    defects.add("duplicated", (item for item in surplus if item in most))
    unwanted = [item for item in surplus if item not in most]
    defects.add("visible without a commit", (item for item in unwanted if item in sent))
    defects.add("foreign or altered", (item for item in unwanted if item not in sent))
    return defects


class Output(ABC):
    """Told of every write and every acknowledgement, it judges what a reader sees."""

    @abstractmethod
    def sent(self, records: Sequence[Any]) -> None: ...

    @abstractmethod
    def acknowledged(self, records: Sequence[Any]) -> None: ...

    def judge(self, seen: Sequence[Any]) -> Defects:
        # A sweep judges all earlier cases' rows again, so the usual outcome is found in C.
        kinds = set(map(type, seen))
        rows = list(map(attrgetter("key", "value"), seen)) if kinds == {Record} else seen
        plain = kinds in ({Record}, {tuple}) and set(map(type, chain.from_iterable(rows))) <= _PLAIN
        if plain and dict.__eq__(Counter(rows), self._acknowledged()):
            return Defects()
        return self._defects(seen)

    @abstractmethod
    def _acknowledged(self) -> dict[Item, int]: ...

    @abstractmethod
    def _defects(self, seen: Sequence[Any]) -> Defects: ...

    def in_doubt(self, records: Sequence[Any]) -> None:  # noqa: B027
        """Allow for records whose commit was abandoned part of the way through."""

    def adopt(self, seen: Sequence[Any]) -> None:
        """Take what is there already as right."""
        self.sent(seen)
        self.acknowledged(seen)


class ExactOutput(Output):
    def __init__(self) -> None:
        self._sent: Counter[Item] = Counter()
        self._due: Counter[Item] = Counter()
        self._doubtful: Counter[Item] = Counter()

    def in_doubt(self, records: Sequence[Any]) -> None:
        self._doubtful.update(tally(records))

    def sent(self, records: Sequence[Any]) -> None:
        self._sent.update(tally(records))

    def acknowledged(self, records: Sequence[Any]) -> None:
        self._due.update(tally(records))

    def _acknowledged(self) -> dict[Item, int]:
        return self._due

    def _defects(self, seen: Sequence[Any]) -> Defects:
        most = self._due + self._doubtful if self._doubtful else self._due
        return differences(self._due, most, tally(seen), self._sent)


class RepeatingOutput(ExactOutput):
    """Each write may land twice, for a retry. More than that grows without bound."""

    def _defects(self, seen: Sequence[Any]) -> Defects:
        return differences(self._due, self._sent + self._sent, tally(seen))


class KeyedOutput(Output):
    """One row for each key: the last that was acknowledged, or one that was sent after it."""

    def __init__(self, field: str) -> None:
        self._field = field
        self._allowed: dict[Hashable, list[Item | None]] = {}

    def key(self, record: Any) -> Any:
        if isinstance(record, Record):
            return record.key
        if isinstance(record, Mapping):
            return record[self._field]
        return record[0] if isinstance(record, tuple | list) else getattr(record, self._field)

    def with_key(self, record: Any, key: Any) -> Any:
        if isinstance(record, Record):
            return Record(key, record.value)
        if isinstance(record, Mapping):
            return {**record, self._field: key}
        if hasattr(record, "_replace"):
            return record._replace(**{record._fields[0]: key})
        if isinstance(record, tuple):
            return key, *record[1:]
        return dataclasses.replace(record, **{self._field: key})

    def sent(self, records: Sequence[Any]) -> None:
        for record in records:
            self._allowed.setdefault(self.key(record), [None]).append(_row(record))

    def acknowledged(self, records: Sequence[Any]) -> None:
        self._allowed.update({self.key(record): [_row(record)] for record in records})

    def _acknowledged(self) -> dict[Item, int]:
        return dict.fromkeys(filter(None, map(itemgetter(0), self._allowed.values())), 1)

    def _defects(self, seen: Sequence[Any]) -> Defects:
        rows: dict[Hashable, list[Item]] = {}
        for record in seen:
            rows.setdefault(self.key(record), []).append(Item.of(record))
        defects = Defects()
        for key, allowed in self._allowed.items():
            found = rows.pop(key, [])
            if len(found) > 1:
                defects.add("duplicated under one key", found)
            elif found and found[0] not in allowed:
                defects.add("stale or altered" if any(allowed) else "there after a delete", found)
            if allowed[0] and None not in allowed and not set(found) & set(allowed):
                defects.add("missing", [allowed[0]])
        defects.add("foreign or altered", (item for found in rows.values() for item in found))
        return defects


def _row(record: Any) -> Item | None:
    return None if isinstance(record, Record) and record.value is None else Item.of(record)
