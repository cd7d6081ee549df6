"""Finds that a pipeline uses another topic or table than the one that it is said to."""

import difflib
import time
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple

from rig.faults.wire import Request
from rig.qualify.pipeline.places import Places
from rig.qualify.pipeline.stage import can_see_reads
from rig.qualify.trial.subject import Stop
from rig.verdict import Verdict

if TYPE_CHECKING:
    from rig.qualify.pipeline.subject import Pipeline

_PATIENCE_SECONDS = 10
_LIKENESS = 0.7
_CATALOGS = ("pg_*", "information_schema.*")
"""Drivers read these by themselves, so they are never a slip of the pen."""


class Mistake(NamedTuple):
    verb: str
    used: set[str]
    end: str
    meant: str
    is_sure: bool
    """Whether nothing can lead from what it has used to what was meant, as a view or a move can."""

    @property
    def lookalikes(self) -> list[str]:
        return difflib.get_close_matches(self.meant, self.used, cutoff=_LIKENESS)

    def __str__(self) -> str:
        names = ", ".join(f"`{name}`" for name in self.lookalikes or sorted(self.used)[:5])
        return f"It {self.verb} {names}; the {self.end} is `{self.meant}`."


class NameCheck:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._checked_at = pipeline, 0.0

    def are_wrong(self) -> bool:
        """Whether it is no use waiting for its first output until the deadline."""
        pipeline, now = self._pipeline, time.monotonic()
        if now < max(pipeline.started_at + _PATIENCE_SECONDS, self._checked_at + 1):
            return False
        self._checked_at = now
        return any(mistake.lookalikes and mistake.is_sure for mistake in self.mistakes())

    def demand_each_is_used(self) -> None:
        """One of several inputs or outputs can be misspelt while the rest work. Raises Stop."""
        spec = self._pipeline.spec
        inputs = self._at_inputs() if len(spec.sources) > 1 else ()
        for mistake in (*inputs, *self._at_outputs()):
            if mistake.lookalikes:
                text = f"The {mistake.end} `{mistake.meant}` was never used."
                raise Stop(Verdict.INCONCLUSIVE, text, str(mistake))

    def demand_each_exists(self) -> None:
        """A table that is not there would pass for an output that is rightly empty. Raises Stop."""
        pipeline = self._pipeline
        for target, output in zip(pipeline.spec.targets, pipeline.stage.outputs, strict=True):
            if output.is_missing:
                text = f"The output `{target}` names a table that does not exist."
                hint = "Check its name. If the pipeline makes it on demand, make it in `setup`."
                raise Stop(Verdict.INCONCLUSIVE, text, hint)

    def mistakes(self) -> Iterator[Mistake]:
        """Each input and output that it has never used, if it has used something else there."""
        yield from self._at_inputs()
        yield from self._at_outputs()

    def _at_inputs(self) -> Iterator[Mistake]:
        pipeline, stage = self._pipeline, self._pipeline.stage
        for source, input in zip(pipeline.spec.sources, stage.inputs.each, strict=True):
            if not can_see_reads(pipeline.spec, source):
                continue
            resource = source.resource
            stage.add_place(own := Places(), resource, input.name)
            own.add(resource, input.read_through)
            requests = pipeline.processes.requests(resource)
            asked = touched(requests)
            if any(own.has(resource, name) for name in asked):
                continue
            only_read = asked - touched(request for request in requests if request.changes_state)
            if others := self._others(resource, only_read) or self._others(resource, asked):
                yield Mistake("asked for", others, "input", input.name, input.has_offsets)

    def _at_outputs(self) -> Iterator[Mistake]:
        pipeline = self._pipeline
        for target, view in zip(pipeline.spec.targets, pipeline.check.views, strict=True):
            if view.count or target.query:
                continue
            output = view.output
            pipeline.stage.add_place(own := Places(), target.resource, output.name)
            [resource] = own.resources
            written = touched(r for r in pipeline.processes.requests(resource) if r.changes_state)
            others = self._others(resource, written)
            if not others or any(own.has(resource, name) for name in written):
                continue
            # A table that the user's own migration has made is no slip of the pen.
            is_theirs = output.has_table and bool(target.name) and not target.table
            if not (
                is_theirs and output.name.removeprefix("public.") in output.places(output.namespace)
            ):
                yield Mistake("wrote to", others, "output", output.name, is_sure=is_theirs)

    def _others(self, resource: str, names: set[str]) -> set[str]:
        stage, excused = self._pipeline.stage, self._pipeline.spec.unjudged
        return {
            name
            for name in names
            if not stage.input_places.has(resource, name)
            if not stage.output_places.has(resource, name)
            if not any(fnmatchcase(name, pattern) for pattern in (*excused, *_CATALOGS))
        }


def touched(requests: Iterable[Request]) -> set[str]:
    return {name for request in requests for name in request.touches.split("+") if name}
