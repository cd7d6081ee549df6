"""Says why a pipeline gives no output, from what its traffic shows."""

import difflib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from rig.faults.wire import Request
from rig.qualify.pipeline.places import Places
from rig.qualify.pipeline.stage import can_see_reads
from rig.qualify.trial.subject import Stop
from rig.servers.server import url_variable
from rig.verdict import Verdict

if TYPE_CHECKING:
    from rig.qualify.pipeline.subject import Pipeline

_CRASH_LOOP = 3


class Mistake(NamedTuple):
    verb: str
    used: set[str]
    end: str
    meant: str

    @property
    def lookalikes(self) -> list[str]:
        return difflib.get_close_matches(self.meant, self.used, cutoff=0.7)

    def __str__(self) -> str:
        names = ", ".join(f"`{name}`" for name in self.lookalikes or sorted(self.used)[:5])
        return f"It {self.verb} {names}; the {self.end} is `{self.meant}`."


def no_output(pipeline: "Pipeline", text: str) -> Stop:
    return Stop(Verdict.INCONCLUSIVE, text, _unreadable(pipeline) or _why_no_output(pipeline))


def _why_no_output(pipeline: "Pipeline") -> str:
    spec, stage = pipeline.spec, pipeline.stage
    crashing = len(pipeline.supervisor.exits) >= _CRASH_LOOP
    for resource in stage.input_places.resources:
        if not any(instance.proxies[resource].connections for instance in pipeline.instances):
            slow = "If it is only slow to start, raise --deadline."
            advice = "Its log may say why." if crashing else slow
            return f"It never connected to {url_variable(resource)}. {advice}"
    if mistake := next(mistakes(pipeline), None):
        return str(mistake)
    if crashing:
        return "Its log may say why."
    if trouble := stage.inputs.trouble:
        return trouble
    if not pipeline.processes.was_given_input:
        return "It was given no input. Does it read RIG_INPUT from its start?"
    sinks = [target.resource for target in spec.targets]
    if not any(pipeline.traffic.written_at.get(name) for name in stage.output_places.resources):
        return f"It read its input, and wrote nothing through {url_variable(sinks[0])}."
    return "It wrote to RIG_OUTPUT, and must also commit. If it upserts, add --keyed."


def mistakes(pipeline: "Pipeline") -> Iterator[Mistake]:
    """Each input and output that it has never used, if it has used something else there."""
    stage = pipeline.stage
    for source, input in zip(pipeline.spec.sources, stage.inputs.each, strict=True):
        if not can_see_reads(pipeline.spec, source):
            continue
        own, resource = Places(), source.resource
        stage.add_place(own, resource, input.name)
        own.add(resource, input.read_through)
        requests = _requests(pipeline, resource)
        asked = _touched(requests).union(*(i.intake.sought for i in pipeline.instances))
        if any(own.has(resource, name) for name in asked):
            continue
        written = _touched(request for request in requests if request.changes_state)
        if others := _others(pipeline, resource, asked - written) or _others(
            pipeline, resource, asked
        ):
            yield Mistake("asked for", others, "input", input.name)
    for target, view in zip(pipeline.spec.targets, pipeline.check.views, strict=True):
        if view.count or target.query:
            continue
        stage.add_place(own := Places(), target.resource, view.output.name)
        [resource] = own.resources
        written = _touched(r for r in _requests(pipeline, resource) if r.changes_state)
        others = _others(pipeline, resource, written)
        if others and not any(own.has(resource, name) for name in written):
            yield Mistake("wrote to", others, "output", view.output.name)


def stall(pipeline: "Pipeline") -> tuple[str, str]:
    if len(exits := pipeline.supervisor.exits) >= _CRASH_LOOP:
        return f"It kept exiting, lastly with code {exits[-1]}.", ""
    if trouble := pipeline.stage.inputs.trouble:
        return trouble, ""
    for instance in pipeline.instances:
        for resource, quirks in pipeline.stage.quirks.items():
            tap = instance.proxies.get(resource)
            requests = [r for r in tap.requests if not r.background] if tap else []
            if hint := quirks.explain_stall(requests):
                return "", hint
    return "", (
        "If it is only slow to recover, raise --deadline. If a liveness probe restarts it where "
        "it runs, add --allow stall."
    )


def check_route(pipeline: "Pipeline", since: float) -> None:
    """No fault can be aimed at traffic that goes round the proxies."""
    if why := _unreadable(pipeline):
        raise Stop(Verdict.INCONCLUSIVE, "The proxy cannot read the traffic.", why)
    spec, stage, traffic = pipeline.spec, pipeline.stage, pipeline.traffic
    taps, unused = pipeline.instances[0].taps, None
    seen = [resource for resource in stage.output_places.resources if resource in taps]
    is_all_seen = seen == stage.output_places.resources
    if is_all_seen and all(traffic.written_at.get(resource, 0) < since for resource in seen):
        unused = spec.targets[0].resource
    for target, view in zip(spec.targets, pipeline.check.views, strict=True):
        if view.count and target.resource in taps:
            carrier = (view.output.carrier or "").partition(".")[2]
            writes = (r for r in _requests(pipeline, target.resource) if r.changes_state)
            if not any(request.name.endswith(carrier) for request in writes):
                unused = target.resource
    for resource in stage.input_places.resources:
        is_connected = any(
            instance.proxies[resource].connections for instance in pipeline.instances
        )
        if not (is_connected and pipeline.processes.was_given_input):
            unused = resource
    if unused:
        raise Stop(
            Verdict.INCONCLUSIVE,
            f"Output came, but the pipeline did not go through the proxy for {unused}.",
            f"Have it connect to {url_variable(unused)}, as given in its environment.",
        )


def _unreadable(pipeline: "Pipeline") -> str:
    taps = (tap for instance in pipeline.instances for tap in instance.proxies.values())
    why = next(filter(None, (tap.unreadable for tap in taps)), None)
    return f"Turn off TLS and protocol compression: {why}." if why else ""


def _requests(pipeline: "Pipeline", resource: str) -> list[Request]:
    taps = (instance.taps.get(resource) for instance in pipeline.instances)
    return [request for tap in taps if tap for request in tap.requests]


def _touched(requests: Iterable[Request]) -> set[str]:
    return {name for request in requests for name in request.touches.split("+") if name}


def _others(pipeline: "Pipeline", resource: str, names: set[str]) -> set[str]:
    ends = pipeline.stage.input_places, pipeline.stage.output_places
    return {name for name in names if not any(places.has(resource, name) for places in ends)}
