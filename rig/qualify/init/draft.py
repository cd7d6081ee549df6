"""Writes down what `rig init` has seen, as a commented rig.toml."""

import shlex
from collections.abc import Iterator, Sequence

from rig.adapters._output import output_class
from rig.qualify.init.discovery import Sightings
from rig.qualify.pipeline.unjudged import toml_value
from rig.qualify.spec.ends import InputSpec
from rig.qualify.spec.placeholders import Script
from rig.qualify.spec.spec import Spec


def draft(name: str, spec: Spec, source: InputSpec, table: str | None, seen: Sightings) -> str:
    parts = (
        _pipeline(name, spec, seen),
        _inputs(name, source, seen),
        _outputs(name, spec, table, seen),
    )
    return "\n\n".join("\n".join(part).strip() for part in parts) + "\n"


def _pipeline(name: str, spec: Spec, seen: Sightings) -> Iterator[str]:
    yield "# A draft from runs without faults. Check it, and then run `rig qualify`."
    yield f"[{name}]"
    yield f"command = {_command(spec.command)}"
    if spec.setup:
        yield f"setup = {_command(spec.setup)}"
    if spec.render:
        yield f"render = {toml_value(spec.render)}"
    if spec.env:
        pairs = (f"{toml_value(key)} = {toml_value(value)}" for key, value in spec.env.items())
        yield f"env = {{ {', '.join(pairs)} }}"
    ends = {place.resource for place in (*seen.inputs[:1], *seen.outputs)}
    stores = {
        r: spec.resources[r] for r in seen.resources if r not in ends or r != spec.resources[r]
    }
    if stores:
        yield f"stores = {{ {', '.join(f'{r} = {toml_value(s)}' for r, s in stores.items())} }}"
    if seen.is_batch or spec.batch:
        yield "batch = true  # It ends with code 0 when it has nothing to do."
    if seen.varying:
        yield "# These have rows of the input, but not the same ones in each run."
        yield f"unjudged = {toml_value([place.name for place in seen.varying])}"
    if seen.bookkeeping:
        yield f"# Taken for bookkeeping, and not judged: {', '.join(map(str, seen.bookkeeping))}."


def _inputs(name: str, source: InputSpec, seen: Sightings) -> Iterator[str]:
    yield f"[[{name}.input]]"
    if not seen.inputs:
        yield '# kafka = "orders"  # It was not seen to ask for any input.'
    for resource, place in seen.inputs[:1]:
        yield f"{resource} = {toml_value(place)}"
    yield f"file = {toml_value(source.file or '')}"
    if source.partition_by:
        yield f"partition_by = {toml_value(source.partition_by)}"
    else:
        yield '# partition_by = "customer"  # Keeps only that column\'s rows in order, as is usual.'
    written = {*seen.outputs, *seen.bookkeeping, *seen.varying}
    if others := [place for place in seen.inputs[1:] if place not in written]:
        yield f"# It also asked for {', '.join(map(str, others))}."
        yield f"# If one of those is an input too, give it another [[{name}.input]]."


def _outputs(name: str, spec: Spec, table: str | None, seen: Sightings) -> Iterator[str]:
    if not seen.outputs:
        yield f'# It wrote no rows of the input.\n# [[{name}.output]]\n# postgres = "orders"'
    for place, found in seen.outputs.items():
        yield f"[[{name}.output]]"
        has_table = output_class(spec.resources.get(place.resource, place.resource)).has_table
        if has_table and place.name == "output" and place not in seen.made:
            yield f"{place.resource} = true  # The table in RIG_OUTPUT, which the rig makes."
            yield from [f"table = {toml_value(table)}"] if table else []
        else:
            yield f"{place.resource} = {toml_value(place.name)}"
        if found.key:
            yield f"key = {toml_value(found.key)}  # It told all {found.rows.total():,} rows apart."
        else:
            yield "# No column tells the rows apart, so each must come as often as without faults."
        if found.ignore:
            yield f"ignore = {toml_value(found.ignore)}  # They vary, or are counters."
        yield 'claim = "exactly-once"  # Or "effectively-once" if it upserts, or "at-least-once".\n'


def _command(words: Sequence[str]) -> str:
    if isinstance(words[-1], Script):
        return toml_value(words[-1])
    is_plain = all(
        shlex.quote(bare := word.replace("{", "").replace("}", "")) == bare for word in words
    )
    return toml_value(" ".join(words) if is_plain and "=" not in words[0] else words)
