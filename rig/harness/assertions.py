"""Checks on output that fit any test framework. A result is true or false, and says why."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

_SHOWN = 10


class Output(Protocol):
    """An `OutputCapture` or a `CollectSink`."""

    @property
    def values(self) -> list[Any]: ...

    @property
    def watermarks(self) -> list[int]: ...


@dataclass(frozen=True, slots=True, repr=False)
class CheckResult:
    passed: bool
    message: str = ""

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.message or "passed"


def values_are(output: Output, expected: Iterable[Any]) -> CheckResult:
    return same_sequence("values", output.values, list(expected))


def values_are_unordered(output: Output, expected: Iterable[Any]) -> CheckResult:
    """The values need only `==`, and repeats count."""
    difference = _difference(output.values, list(expected))
    return CheckResult(not difference, difference and f"The values differ:{difference}")


def contains_value(output: Output, value: Any) -> CheckResult:
    if value in output.values:
        return CheckResult(True)
    return CheckResult(False, f"{value!r} is not among {_some(output.values)}")


def watermarks_are_monotonic(output: Output) -> CheckResult:
    for index, (earlier, later) in enumerate(pairwise(output.watermarks), 1):
        if later < earlier:
            return CheckResult(False, f"Watermark {index} goes back from {earlier} to {later}")
    return CheckResult(True)


def same_sequence(what: str, actual: list[Any], expected: list[Any]) -> CheckResult:
    if actual == expected:
        return CheckResult(True)
    pairs = enumerate(zip(actual, expected, strict=False))
    index = next((i for i, (a, b) in pairs if a != b), min(len(actual), len(expected)))
    wanted, got = (
        repr(side[index]) if index < len(side) else "no more" for side in (expected, actual)
    )
    difference = _difference(actual, expected) or "\n  only the order is wrong"
    return CheckResult(
        False, f"The {what} differ at index {index}: expected {wanted}, got {got}{difference}"
    )


def _difference(actual: list[Any], expected: list[Any]) -> str:
    sides = {"missing": _subtract(expected, actual), "unexpected": _subtract(actual, expected)}
    return "".join(f"\n  {name}: {_some(values)}" for name, values in sides.items() if values)


def _subtract(values: list[Any], others: list[Any]) -> list[Any]:
    with suppress(TypeError):
        return list((Counter(values) - Counter(others)).elements())
    # Unhashable values must be searched for. Pairing off those that look alike spares most of it.
    alike = defaultdict(list)
    for other in others:
        alike[_sketch(other)].append(other)
    unpaired = [value for value in values if not _take(value, alike[_sketch(value)])]
    spare = [other for bucket in alike.values() for other in bucket]
    return [value for value in unpaired if not _take(value, spare)]


def _take(value: Any, candidates: list[Any]) -> bool:
    try:
        candidates.remove(value)
    except ValueError:
        return False
    return True


def _sketch(value: Any) -> Hashable:
    """A hashable stand-in, which equal values are likely to share."""
    if isinstance(value, dict):
        return frozenset((key, _sketch(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_sketch, value))
    return repr(value)


def _some(values: Sequence[Any]) -> str:
    more = f" and {len(values) - _SHOWN} more" if len(values) > _SHOWN else ""
    return f"{values[:_SHOWN]!r}{more}"
