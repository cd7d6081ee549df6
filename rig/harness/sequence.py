"""Input scripts that can be replayed, shuffled, and crashed at every step."""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from typing import Any, NamedTuple, Self

from rig.harness.assertions import CheckResult, same_sequence
from rig.harness.base import Harness, HarnessSnapshot

_MASK = 2**64 - 1


class Step(NamedTuple):
    """A call on a harness."""

    method: str
    arguments: tuple[Any, ...]

    def __repr__(self) -> str:
        return f"{self.method}({', '.join(map(repr, self.arguments))})"


class TestSequence:
    """A script for a harness. Its repr is the code that builds it."""

    __test__ = False

    def __init__(self, steps: Iterable[Step] = ()) -> None:
        self.steps = list(steps)

    def element(self, value: Any, timestamp: int | None = None) -> Self:
        return self.call("process_element", value, timestamp)

    def watermark(self, time: int) -> Self:
        return self.call("process_watermark", time)

    def advance_processing_time_to(self, now: int) -> Self:
        return self.call("advance_processing_time_to", now)

    def flush(self) -> Self:
        return self.call("flush")

    def call(self, method: str, *arguments: Any) -> Self:
        """Add any other call, such as `process_left` for a two-input harness."""
        self.steps.append(Step(method, arguments))
        return self

    def replay(self, harness: Harness) -> None:
        # Copied, so that an operator that changes its input cannot change the script.
        for method, arguments in self.steps:
            getattr(harness, method)(*deepcopy(arguments))

    def __repr__(self) -> str:
        calls = (
            f".{step._replace(method=step.method.removeprefix('process_'))}"
            if step.method in ("process_element", "process_watermark")
            else f".{Step('call', (step.method, *step.arguments))}"
            for step in self.steps
        )
        return f"TestSequence(){''.join(calls)}"


def recovers_at_every_cut(create: Callable[[], Harness], sequence: TestSequence) -> CheckResult:
    """Check that a snapshot, crash and restore changes no output, wherever in `sequence` it falls.

    `create` returns an unopened harness around a new operator. The work grows with the square of
    the sequence's length.
    """
    steps = sequence.steps
    uninterrupted, _ = _run(create(), steps)
    for cut in range(len(steps) + 1):
        where = f"cut {cut}, " + (f"after {steps[cut - 1]}" if cut else "before any input")
        crashed, successor = create(), create()
        if successor.operator is crashed.operator:
            raise ValueError("A crash loses the operator, so `create` must make a new one.")
        try:
            before, snapshot = _run(crashed, steps[:cut])
            after, _ = _run(successor.restore_from(snapshot), steps[cut:])
        except Exception as error:
            error.add_note(f"Raised only with a crash at {where}.")
            raise
        for what, expected in uninterrupted.items():
            if not (result := same_sequence(what, before[what] + after[what], expected)):
                return CheckResult(
                    False,
                    f"A crash at {where}, changes the output. {result.message}\n"
                    "Does the operator keep something outside its state slots and timers?",
                )
    return CheckResult(True)


def _run(harness: Harness, steps: list[Step]) -> tuple[dict[str, list[Any]], HarnessSnapshot]:
    """Return the output up to a final snapshot, and that snapshot."""
    with harness:
        TestSequence(steps).replay(harness)
        snapshot = harness.snapshot()
        sides = {f"records of {tag!r}": side.records for tag, side in harness.side_outputs.items()}
        main = harness.output
        return {"records": main.records, "watermarks": main.watermarks, **sides}, snapshot


def deterministic_shuffle[T](items: Iterable[T], seed: int) -> list[T]:
    """Return the items in an order that depends on the seed alone, on any version of Python."""
    shuffled, numbers = list(items), splitmix64(seed)
    for last in range(len(shuffled) - 1, 0, -1):
        chosen = next(numbers) % (last + 1)
        shuffled[last], shuffled[chosen] = shuffled[chosen], shuffled[last]
    return shuffled


def splitmix64(state: int) -> Iterator[int]:
    while True:
        state = (state + 0x9E3779B97F4A7C15) & _MASK
        mixed = ((state ^ (state >> 30)) * 0xBF58476D1CE4E5B9) & _MASK
        mixed = ((mixed ^ (mixed >> 27)) * 0x94D049BB133111EB) & _MASK
        yield mixed ^ (mixed >> 31)
