"""What a pipeline can promise end to end, given what its parts claim."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rig.connector.capabilities import Capabilities, Guarantee


@dataclass(frozen=True, slots=True)
class Analysis:
    """The guarantee of a whole pipeline, and what holds it there."""

    guarantee: Guarantee
    limiting_factor: str | None
    """The weakest part, or None if the pipeline is exactly-once."""
    reasons: tuple[str, ...]
    """Why each part that falls short of exactly-once does, weakest first."""
    warnings: tuple[str, ...]
    rejection: str | None
    """Why the requested guarantee cannot be had, or None if it can."""


@dataclass(frozen=True, slots=True)
class _Limit:
    guarantee: Guarantee
    part: str
    reason: str


def analyse(
    sources: Sequence[Capabilities | None],
    sinks: Sequence[Capabilities | None],
    *,
    checkpointing: bool = True,
    durable_state: bool = True,
    timed_output: bool = False,
    deterministic: Mapping[str, bool | None] | None = None,
    requested: Guarantee = Guarantee.NONE,
) -> Analysis:
    """Rate a pipeline by its weakest part. None stands for a connector that claims nothing.

    `timed_output` says that each output record has an event time, and is emitted when the
    watermark passes it, as window results are. `deterministic` maps the name of each operator to
    whether a replay repeats its output, or to None if nobody knows.
    """
    if not sources:
        raise ValueError("A pipeline needs a source: pass its Capabilities, or None if unknown.")
    limits = sorted(
        [
            *_runtime_limits(checkpointing, durable_state, bool(sinks)),
            *_source_limits(sources),
            *_sink_limits(sinks, timed_output),
        ],
        key=lambda limit: limit.guarantee,
    )
    warnings = tuple(_warnings([sink for sink in sinks if sink], deterministic or {}))
    if not limits:
        return Analysis(Guarantee.EXACTLY_ONCE, None, (), warnings, None)
    weakest = limits[0]
    guarantee = weakest.guarantee
    # The scale is not a ladder here: a lossy part beside a repeating one gives neither promise.
    if guarantee is Guarantee.AT_MOST_ONCE and _repeats(limits):
        guarantee = Guarantee.NONE
    met = guarantee >= requested and not (requested is Guarantee.AT_MOST_ONCE and _repeats(limits))
    reasons = tuple(f"{limit.part} {limit.reason}" for limit in limits)
    rejection = f"{requested} was requested, but the pipeline gives {guarantee}: {reasons[0]}"
    return Analysis(guarantee, weakest.part, reasons, warnings, None if met else rejection)


def _repeats(limits: Sequence[_Limit]) -> bool:
    return any(limit.guarantee is Guarantee.AT_LEAST_ONCE for limit in limits)


def _runtime_limits(checkpointing: bool, durable_state: bool, has_sinks: bool) -> Iterator[_Limit]:
    if not checkpointing:
        yield _Limit(Guarantee.NONE, "checkpointing", "is off, so nothing is recovered")
    if not durable_state:
        level = Guarantee.AT_LEAST_ONCE if has_sinks else Guarantee.NONE
        yield _Limit(level, "state", "is volatile, so a restart begins again")
    if not has_sinks:
        yield _Limit(Guarantee.AT_LEAST_ONCE, "output", "has no sink, so side effects may repeat")


def _source_limits(sources: Sequence[Capabilities | None]) -> Iterator[_Limit]:
    for number, source in enumerate(sources, 1):
        if source is None:
            yield _Limit(Guarantee.AT_MOST_ONCE, f"source {number}", "claims nothing")
        elif not source.replayable:
            level = min(source.guarantee, Guarantee.AT_MOST_ONCE)
            yield _Limit(level, source.name, "cannot replay what a crash interrupts")
        elif source.guarantee < Guarantee.EXACTLY_ONCE:
            yield _Limit(source.guarantee, source.name, f"claims {source.guarantee}")


def _sink_limits(sinks: Sequence[Capabilities | None], timed_output: bool) -> Iterator[_Limit]:
    for number, sink in enumerate(sinks, 1):
        if sink is None:
            yield _Limit(Guarantee.NONE, f"sink {number}", "claims nothing, so it may lose records")
        elif sink.guarantee < Guarantee.EXACTLY_ONCE:
            yield _Limit(sink.guarantee, sink.name, f"claims {sink.guarantee}")
        elif not sink.commit_recoverable and not timed_output:
            reason = "cannot suppress untimed replays, so each crash may repeat one interval"
            yield _Limit(Guarantee.AT_LEAST_ONCE, sink.name, reason)


def _warnings(
    sinks: Sequence[Capabilities], deterministic: Mapping[str, bool | None]
) -> Iterator[str]:
    for sink in sinks:
        if sink.guarantee is Guarantee.EFFECTIVELY_ONCE:
            yield f"{sink.name} relies on a replay repeating each record's {sink.idempotency_key}"
    committing = [sink.name for sink in sinks if sink.guarantee is Guarantee.EXACTLY_ONCE]
    if len(committing) > 1:
        yield f"{', '.join(committing)} commit separately, so readers may see one before another"
    for operator, repeats in deterministic.items():
        if not repeats:
            state = "is not known to be" if repeats is None else "is not"
            yield f"{operator} {state} deterministic, so a replay may differ from the first run"
